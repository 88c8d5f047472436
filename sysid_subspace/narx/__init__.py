"""Models y(t) = A z + f(M z), where z holds lagged outputs and inputs."""
