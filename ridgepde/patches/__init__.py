"""Cutting a mesh into many small patches by planes."""
