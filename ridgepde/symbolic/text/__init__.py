"""Users' text to UFL."""
