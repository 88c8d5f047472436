"""Arrays to axes. Importing this loads matplotlib, so callers import it inside ``plot``."""
