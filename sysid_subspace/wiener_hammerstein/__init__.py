"""Models made of a filter, a static nonlinearity and a second filter."""
