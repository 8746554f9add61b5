"""The communicator, and threads."""
