"""The adaptive loop of the variational form."""
