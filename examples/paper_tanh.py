"""The paper's example (i): a tanh in a feedback loop, by its method and by the default one."""

import matplotlib.pyplot as plt

import sysid_subspace as sid

plant = sid.plants.tanh_feedback()
data = plant.simulate(sid.excitation.gaussian(300, std=3**0.5, rng=0), noise=0.1, rng=0)
rows = sid.regressors(data, y_lags=1, u_lags=[1])

for method in ("hessian", "evidence"):
    found = sid.decompose(rows, method=method)
    print(found, f"\n{sid.subspace_angle(found.M, plant.M):.1f} degrees from the truth\n")
    found.plot()
plt.show()
