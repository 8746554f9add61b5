"""The solution as plain arrays, for pictures and VTU files."""
