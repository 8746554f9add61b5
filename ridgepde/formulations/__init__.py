"""From a space and a law to a linear system."""
