"""Singular corners and edges: their wedges, exponents and functions."""
