"""The weighted residuals of least squares."""
