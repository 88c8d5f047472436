# %% [markdown]
# # Lab 4: from a closed-loop log to a controller
#
# A heat exchanger runs under a sluggish PI controller, and may not be taken out of service. You
# have its log: a few set-point changes, with a draught that comes and goes. From that alone you
# will design a better controller, and check it against the model's bands before the plant sees it.
# Allow 90 minutes. Try each exercise before you read the answers at the end.

# %%
import control
import matplotlib.pyplot as plt
import numpy as np

import sysid_subspace as sid

DT = 2.0  # seconds


def pi_controller(gain, reset_time):
    return control.tf([gain * (1 + DT / reset_time), -gain], [1, -1], DT)


def rig(gain, reset_time, set_points, seed):
    """The plant under a PI controller, from rest at 0. Do not read this until the end."""
    noise = np.random.default_rng(seed).normal(size=(len(set_points), 2))
    valve, temperature, heat, draught, integral = [0.0] * 3, [], 0.0, 0.0, 0.0
    for wanted, (gust, sensor) in zip(set_points, noise, strict=True):
        draught = 0.9 * draught + 0.03 * gust
        temperature.append(heat + draught + 0.03 * sensor)
        error = wanted - temperature[-1]
        integral += DT / reset_time * error
        valve.append(gain * (error + integral))
        heat += (1 - np.exp(-DT / 30)) * (12 * np.tanh(valve[-3] / 6) - heat)
    return sid.Data(valve[3:], temperature, DT, "valve", "temperature")


set_points = np.repeat([0, 4, -3, 8, 1, 9, -6, 5, -8, 2, 7, 0], 80)
log = rig(0.3, 40, set_points, seed=0)
log.plot()

# %% [markdown]
# ## The plant
#
# Nothing tells `identify` that the loop was closed. Read its summary, and look at f, the static
# curve and the responses.

# %%
model = sid.identify(log)
print(model)
model.plot_f(), model.static_curve().plot(), model.describe(y=0).plot()

# %% [markdown]
# ## Exercises
#
# 1. Before you design on the model, replay the logged loop with it. How well does it fit?
# 2. At which temperature is the plant's gain highest, and by how much does it fall at 6?
# 3. Tune a PI controller by the rule gain = T / (2.5 K L) and reset time = T, where K is the
#    plant's gain, T its time constant and L its delay. At which temperature should you read them?
# 4. Find the smallest phase margin over the corners of the 99% intervals, at 0 and at 6.
# 5. Run the new controller on the rig. Do the temperatures stay within the model's band for that
#    run's valve moves? How much smaller is the tracking error?

# %%
# Your work here.

# %% [markdown]
# ## Answers
#
# **1.** To within the draught. A model can fit a closed-loop log well and still be wrong near the
# crossover frequency, which a replay would show.

# %%
replay = sid.validate(model, log, controller=pi_controller(0.3, 40), reference=set_points)
print(replay)
assert replay.closed_loop_fit > 95

# %% [markdown]
# **2.** It is highest at 0, and a quarter less at 6, where the valve begins to saturate.

# %%
centre, edge = (model.describe(y=temperature, level=0.99) for temperature in (0, 6))
print(centre, edge, sep="\n")
assert 0.7 < edge.gain / centre.gain < 0.8

# %% [markdown]
# **3.** Where the gain is highest, since the loop is nearest to instability there.

# %%
reset_time = centre.time_constants[0]
gain = reset_time / (2.5 * centre.gain * centre.delay)
print(f"gain {gain:.2f}, reset time {reset_time:.0f} s")

# %% [markdown]
# **4.** The worst corner has the highest gain, the shortest time constant and the longest delay.
# Even it keeps over 50 degrees.

# %%
margins = []
for point in (centre, edge):
    for static in point.gain_interval:
        for time_constant in point.modes[0].time_constant_interval:
            pole, samples = np.exp(-DT / time_constant), round(point.delay_interval[1] / DT)
            corner = control.tf(static * (1 - pole), [1, -pole] + [0] * (samples - 1), DT)
            loop = control.frd(pi_controller(gain, reset_time) * corner, np.geomspace(1e-3, 1, 200))
            margins.append(control.margin(loop)[1])
print(f"phase margins from {min(margins):.0f} to {max(margins):.0f} degrees")
assert min(margins) > 50

# %% [markdown]
# **5.** About 95% of them do, so the model also holds under the quicker moves of the new loop. The
# tracking error falls by over a quarter.

# %%
trial = np.repeat([0, 2, 4, 2, 0, -2, -4, -2], 60)
old, new = rig(0.3, 40, trial, seed=1), rig(gain, reset_time, trial, seed=1)
scores = sid.validate(model, new)
scores.plot()
errors = [np.std(run.y - trial) for run in (old, new)]
print(f"{scores.within_band:.0%} in the band; tracking error {errors[0]:.2f} to {errors[1]:.2f}")
assert scores.within_band > 0.85
assert errors[1] < 0.75 * errors[0]

# %%
plt.show()
