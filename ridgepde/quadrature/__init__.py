"""Points and weights on patches and faces, from their moments where the data allow."""
