"""The paper's example (ii), and the route from its subspace to all three blocks."""

import matplotlib.pyplot as plt

import sysid_subspace as sid

data = sid.plants.paper_wiener_hammerstein().simulate(sid.excitation.gaussian(150, rng=0))

found = sid.decompose(sid.regressors(data, y_lags=0, u_lags=3))
filters = sid.filters_from_subspace(found.M)
model = sid.identify_wiener_hammerstein(data, filters=filters)

print(found, filters, model, sep="\n\n")
model.plot()
plt.show()
