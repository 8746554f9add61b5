"""The blocks of many patches and faces at once."""
