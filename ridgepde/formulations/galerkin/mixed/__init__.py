"""The blocks of a law with several fields, of which some may have no diffusion."""
