"""A conservation law as scikit-fem and dolfinx solve it, and the measuring of what they find."""
