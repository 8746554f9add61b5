"""The sections of a problem file: their keys, and what is built from them."""
