"""Marching to a tolerance: the steps, the space, and the runs."""
