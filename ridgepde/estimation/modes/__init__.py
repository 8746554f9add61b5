"""The bars of eigenvalues, and whether a space could have missed one."""
