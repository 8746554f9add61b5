"""From what a file or a shape gives to a checked mesh."""
