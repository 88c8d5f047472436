# %% [markdown]
# # Lab 3: taking a Wiener–Hammerstein plant apart
#
# The plant is a filter, a static function and a second filter. Only the two ends are measured,
# yet all three blocks can be recovered. Allow an hour. Try each exercise before you read the
# answers at the end.

# %%
import matplotlib.pyplot as plt
import numpy as np

import sysid_subspace as sid

plant = sid.plants.WienerHammerstein([1, -0.6], np.tanh, [1, 0, 0, 0.5])
u = sid.excitation.gaussian(1500, rng=0)
data = plant.simulate(u, noise=0.02, rng=0)

# %% [markdown]
# ## From the subspace to the filters
#
# y(t) = f(x(t)) + 0.5 f(x(t−3)), where x is the first filter's output. So y is nonlinear in one
# combination of lagged inputs for each tap of the second filter: the same coefficients, shifted.

# %%
found = sid.decompose(sid.regressors(data, y_lags=0, u_lags=5))
print(found.M.round(2))
filters = sid.filters_from_subspace(found.M)
print(filters)

model = sid.identify_wiener_hammerstein(data, filters=filters)
print(model, model.equations(), sep="\n\n")
model.plot()  # f, and both filters

# %% [markdown]
# ## Exercises
#
# 1. The printed filters are not `[1, -0.6]` and `[1, 0, 0, 0.5]`. Is the model wrong?
# 2. Swap the two filters. Which of these changes: the best linear model's shape, or the subspace?
# 3. Make the second filter recursive, `([1], [1, -0.8])`. Why does the subspace route no longer
#    suit? Use `identify_wiener_hammerstein(data)` instead.
# 4. Use `np.abs` for f. How good is the best linear model, and can the blocks still be found?

# %%
# Your work here.

# %% [markdown]
# ## Answers
#
# **1.** No. A gain can move between the blocks without changing the output, so no record can place
# it. By convention it goes into f. The ratios are what the data fix.

# %%
print(model.front.b / model.front.b[0], model.back.b / model.back.b[0])
assert np.allclose(model.front.b / model.front.b[0], [1, -0.6], atol=0.02)

# %% [markdown]
# **2.** Under a Gaussian input the best linear model is a multiple of the two filters' product, in
# either order. Only the nonlinear part tells which comes first.

# %%
swapped = sid.plants.WienerHammerstein([1, 0, 0, 0.5], np.tanh, [1, -0.6]).simulate(u, 0.02, rng=0)
rows = [sid.regressors(record, 0, 5) for record in (data, swapped)]
linear = [sid.decompose(r, dimension=0).A for r in rows]
subspaces = [sid.decompose(r).M for r in rows]
print(f"linear models: {sid.subspace_angle(*linear):.0f} degrees apart")
print(f"subspaces: {sid.subspace_angle(*subspaces):.0f} degrees apart")
assert sid.subspace_angle(*linear) < 3 < 30 < sid.subspace_angle(*subspaces)

# %% [markdown]
# **3.** A recursive filter has a tap at every delay, so the subspace has no end. The search then
# shares the poles and zeros of the best linear model between the two filters.

# %%
recursive = sid.plants.WienerHammerstein([1, -0.6], np.tanh, ([1], [1, -0.8]))
model = sid.identify_wiener_hammerstein(recursive.simulate(u, 0.02, rng=0))
print(model)
assert np.allclose(model.back.a, [1, -0.8], atol=0.01)

# %% [markdown]
# **4.** An even function of a symmetric input is uncorrelated with it, so the linear model explains
# nothing. The blocks are found all the same, from what the linear model leaves.

# %%
even = sid.plants.WienerHammerstein([1, -0.6], np.abs, [1, 0, 0, 0.5]).simulate(u, 0.02, rng=0)
scores = sid.validate(sid.identify_wiener_hammerstein(even[:1000]), even[1000:])
print(scores)
assert scores.baseline_fit < 5 < 95 < scores.fit

# %%
plt.show()
