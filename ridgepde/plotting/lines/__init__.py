"""Charts of values along a line."""
