"""."""

VIEWS = ("solution", "patches", "error", "gradient")
COMPLEX_VIEWS = ("imaginary", "modulus", "phase")  # of a complex solution, whose "solution" is its real part
