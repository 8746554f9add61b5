"""The mesh and the domain."""
