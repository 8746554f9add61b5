"""Modes, which are fixed combinations of ridge features, and their bases on patches."""
