"""The patches of least squares, each a list of simplices."""
