# %% [markdown]
# # Lab 1: finding a hidden direction
#
# A map of six variables can be nonlinear in just one combination of them:
# F(z) = A z + f(M z). In this lab you find that combination from noisy samples, and see why
# it matters. Allow 45 minutes. Try each exercise before you read the answers at the end.

# %%
import matplotlib.pyplot as plt
import numpy as np

import sysid_subspace as sid

rng = np.random.default_rng(1)
Z = rng.normal(size=(600, 6))
hidden = np.array([0.6, 0, -0.8, 0, 0, 0])
y = Z @ [1, 0.5, 0, 0, -1, 0.3] + np.sin(3 * Z @ hidden) + 0.1 * rng.normal(size=600)

# %% [markdown]
# ## Look along the axes
#
# Take out the best linear fit, and plot what is left against each variable.

# %%
residual = y - Z @ np.linalg.lstsq(Z, y, rcond=None)[0]
figure, axes = plt.subplots(1, 6, figsize=(12, 2.4), sharey=True, layout="constrained")
for k, ax in enumerate(axes):
    ax.plot(Z[:, k], residual, ".", markersize=2)
    ax.set_xlabel(f"z{k + 1}")

# %% [markdown]
# It looks like noise. Now let the data choose the axis.

# %%
found = sid.decompose(Z, y)
print(found)
found.plot()

# %% [markdown]
# ## Exercises
#
# 1. How many degrees is `found.M` from `hidden`? Does `found.angle_bound()` cover that?
# 2. `y` depends on z2 and z5. Why are they all but missing from rho?
# 3. Add `z2 * z4` to `y`. Predict the dimension, then check it.
# 4. A table of f needs about ten points along each axis. How many does it need over z, and how
#    many over rho?

# %%
# Your work here.

# %% [markdown]
# ## Answers
#
# **1.** The angle is a fraction of a degree. The bound holds in about 19 draws of 20.

# %%
angle = sid.subspace_angle(found.M, hidden)
print(f"{angle:.2f} degrees; the 95% bound is {found.angle_bound():.2f}")
assert angle < 1

# %% [markdown]
# **2.** They enter linearly, so they belong to A. Along any column of V the slope is the same
# everywhere, which is what "linear subspace" means.

# %%
slopes = found(Z + found.V[:, 0]) - found(Z)
assert np.ptp(slopes) < 1e-9

# %% [markdown]
# **3.** Three. A product cannot be written as a function of one combination, since
# z2 z4 = ((z2 + z4)² − (z2 − z4)²) / 4 curves along two.

# %%
richer = sid.decompose(Z, y + Z[:, 1] * Z[:, 3])
print(richer.M.round(2))
assert richer.dimension == 3

# %% [markdown]
# **4.** A million points against ten. That is why 600 samples were enough.

# %%
plt.show()
