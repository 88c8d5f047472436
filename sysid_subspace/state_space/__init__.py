"""The hidden-state family: [x(t+1), y(t)] = A z + E f(M z), with z = (x, u)."""
