# %% [markdown]
# # Lab 2: noise, excitation, and how far to trust the answer
#
# The plant is y(t) = 0.5 tanh(rho) + 0.005 rho, with rho = u(t−1) − y(t−1). You will see what
# sets the accuracy of rho, and meet two answers that look sure and are not. Allow an hour. Try
# each exercise before you read the answers at the end.

# %%
import matplotlib.pyplot as plt
import numpy as np

import sysid_subspace as sid

plant = sid.plants.tanh_feedback()


def experiment(samples=500, std=1.7, noise=0.1, seed=0):
    return plant.simulate(sid.excitation.gaussian(samples, std, rng=seed), noise, rng=seed)


model = sid.identify(experiment())
print(model)
model.plot_f(), model.static_curve().plot(), sid.validate(model, experiment(200, seed=1)).plot()

# %% [markdown]
# ## Exercises
#
# 1. How does the 95% bound on the angle change from 500 samples to 8,000?
# 2. Identify the plant from an input with `std=0.15`. What is the verdict? Is it wrong? Validate
#    that model on `experiment(seed=1)`.
# 3. `decompose` takes its regressors as exact, but y(t−1) is noisy. With 20,000 samples and
#    `noise=0.15`, compare its angle to `plant.M` with that of `identify`, and each with its bound.
# 4. For the Duffing plant, compare a *linear* model's one-step fit with its free-run fit.
# 5. The true gain at u = 0 is 0.505 / 1.505. Does the model's interval hold it? Where is the band
#    of the static curve widest, and why?

# %%
# Your work here.

# %% [markdown]
# ## Answers
#
# **1.** It falls as the square root of the length: sixteen times the samples, a quarter the angle.

# %%
bounds = [sid.identify(experiment(n), 1, [1]).decomposition.angle_bound() for n in (500, 8000)]
print(np.round(bounds, 2))
assert 3 < bounds[0] / bounds[1] < 5.5

# %% [markdown]
# **2.** "Linear", and that is true of the region which the input visited. It says nothing of any
# other: on a large input the model is worse than predicting the mean. Excite the range that the
# model is to serve.

# %%
timid = sid.identify(experiment(std=0.15))
scores = sid.validate(timid, experiment(seed=1))
print(timid.verdict(), scores, sep="\n")
assert timid.dimension == 0
assert scores.fit < 0

# %% [markdown]
# **3.** Noise in a regressor biases a one-step fit, and more data only make it surer of the wrong
# direction. `identify` feeds the model its own outputs, which carry no noise.

# %%
data = experiment(20_000, noise=0.15)
one_step = sid.decompose(sid.regressors(data, 1, [1]), dimension=1)
free_run = sid.identify(data, 1, [1], 1).decomposition
angles = [sid.subspace_angle(d.M * d.scale, plant.M * d.scale) for d in (one_step, free_run)]
print(f"one step: {angles[0]:.2f} degrees off, bound {one_step.angle_bound():.2f}")
print(f"free run: {angles[1]:.2f} degrees off, bound {free_run.angle_bound():.2f}")
assert angles[0] > 3 * angles[1]

# %% [markdown]
# **4.** The next sample of a smooth signal is easy to guess, so a one-step fit flatters any
# model. Judge by the free run.

# %%
data = sid.plants.duffing().simulate(sid.excitation.gaussian(2000, rng=0))
linear = sid.identify(data, y_lags=2, u_lags=[1], dimension=0)
one_step_fit = 100 * (1 - np.std(data.y - linear.predict(data)) / np.std(data.y))
free_run_fit = sid.validate(linear, data).fit
print(f"one step: {one_step_fit:.0f}%, free run: {free_run_fit:.0f}%")
assert one_step_fit > free_run_fit + 30

# %% [markdown]
# **5.** It does, as it should in 19 experiments of 20. The band is widest at the ends, where the
# input seldom went.

# %%
low, high = model.describe(u=0).gain_interval
curve = model.static_curve()
widths = curve.high - curve.low
print(f"gain from {low:.3f} to {high:.3f}; widest band at u = {curve.u[widths.argmax()]:.1f}")
assert low < 0.505 / 1.505 < high
assert abs(curve.u[widths.argmax()]) > 3

# %%
plt.show()
