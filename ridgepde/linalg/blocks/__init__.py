"""Compiled products, factorisations and iterations that work on whole blocks. Least squares does not import them."""
