"""The weighted residuals of the variational form."""
