"""Local spaces on patches, and the rows of least squares."""
