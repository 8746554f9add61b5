"""The random parts: their shapes, meshes and problems, an independent reference, and the judge."""
