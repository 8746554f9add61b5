"""Equations by their named coefficients."""
