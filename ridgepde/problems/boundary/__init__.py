"""Where conditions hold: on which facets, at which points, and between which regions."""
