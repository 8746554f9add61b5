"""The conservation law, its subdomains, and its coefficients at points."""
