"""The problem classes, their conditions, and weak forms."""
