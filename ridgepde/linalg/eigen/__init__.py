"""Eigenvalues of symmetric block systems."""
