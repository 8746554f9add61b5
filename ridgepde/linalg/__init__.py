"""From block systems to coefficients, on one process or many. The only package that imports PETSc."""
