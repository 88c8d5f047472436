"""One engine for every family: it fits a structure by its prediction errors, and chooses."""
