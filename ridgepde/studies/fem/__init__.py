"""Lagrange finite elements for any conservation law, assembled by scikit-fem or dolfinx."""
