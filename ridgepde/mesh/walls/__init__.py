"""Bending a mesh of straight cells onto curved walls, and recovering such walls from their facets."""
