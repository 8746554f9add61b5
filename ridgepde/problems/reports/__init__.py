"""What a problem reports, as users state it."""
