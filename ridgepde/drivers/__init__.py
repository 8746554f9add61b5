"""What is done with a law."""
