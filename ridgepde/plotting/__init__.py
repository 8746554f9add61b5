"""."""

VIEWS = ("solution", "patches", "error", "gradient")
COMPLEX_VIEWS = ("imaginary", "modulus", "phase")  # of a complex solution, whose "solution" is its real part
FLOW_VIEWS = ("pressure", "streamlines")  # of a solution that has a pressure, and of a vector field
