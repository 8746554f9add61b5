"""Collocation by patches."""
