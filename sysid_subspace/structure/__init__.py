"""M, its dimension and its local check. Knows rows, not dynamics."""
