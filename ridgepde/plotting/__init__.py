"""."""

VIEWS = ("solution", "patches", "error", "gradient")
