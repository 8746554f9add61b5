"""The problems, the ridges and the finite elements of sharp_ridges.py."""
