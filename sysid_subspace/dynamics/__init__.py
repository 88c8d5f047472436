"""What the model families share: simulation, export, equilibria, saving and validation."""
