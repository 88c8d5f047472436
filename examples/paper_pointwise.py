"""The paper's section 4: the pointwise check tells the tanh plant from its sine variant."""

import matplotlib.pyplot as plt

import sysid_subspace as sid

u = sid.excitation.gaussian(1000, std=3**0.5, rng=0)
for plant in (sid.plants.tanh_feedback(), sid.plants.sine_feedback(a=4)):
    rows = sid.regressors(plant.simulate(u, noise=0.01, rng=0), y_lags=1, u_lags=[1])
    check = sid.pointwise(rows, decomposition=sid.decompose(rows, dimension=1))
    print(check, end="\n\n")
    check.plot()
plt.show()
