"""A model as an engineer thinks of it: gains, modes, static curves and bands, with intervals."""
