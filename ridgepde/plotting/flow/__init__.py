"""Streamlines: the velocity on a raster, the lines traced through it, and their drawing."""
