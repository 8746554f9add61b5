"""The error of a solution in time."""
