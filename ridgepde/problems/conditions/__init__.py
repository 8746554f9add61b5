"""Conditions on walls and between materials."""
