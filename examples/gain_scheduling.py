"""Design a gain-scheduled PI controller on an identified model, and close it around the plant."""

import control
import matplotlib.pyplot as plt
import numpy as np

import sysid_subspace as sid

# An equal-percentage valve with back pressure: its gain rises tenfold over the working range.
plant = sid.plants.Feedback(
    lambda y, u: 0.8 * y + 0.2 * (np.exp(u - 0.1 * y) - 1), M=np.array([[-0.1, 1]])
)
u = np.repeat(np.random.default_rng(0).uniform(-1.5, 2.2, 200), 8)
model = sid.identify(plant.simulate(u, noise=0.02, rng=0))
print(model)


def design(level, closed_loop_pole=0.5):
    """The gain and the zero of a PI controller that cancels the local pole."""
    local = model.linearize(y=level)
    pole = max(local.poles().real)
    return (1 - closed_loop_pole) / (control.dcgain(local) * (1 - pole)), pole


def closed_loop(levels):
    """The true plant under PI in velocity form, interpolating the designs at these levels."""
    table = np.array([design(level) for level in levels]).T

    def drive(t, state, signals, params):
        (last_u, last_error), (r, y) = state, signals
        gain, zero = (np.interp(y, levels, row) for row in table)
        return np.clip(last_u + gain * (r - y - zero * last_error), -1.5, 2.2)

    def update(t, state, signals, params):
        return drive(t, state, signals, params), signals[0] - signals[1]

    pi = control.nlsys(update, drive, states=2, inputs=["r", "y"], outputs="u", dt=1.0)
    return control.interconnect([plant.to_control(), pi], inputs="r", outputs="y")


reference = np.repeat(np.arange(-0.4, 3.5, 0.2), 15)
time, errors = np.arange(len(reference)), {}
plt.step(time, reference, "0.6", where="post", label="reference")
for name, levels in {"fixed at y = 0": [0], "scheduled": np.linspace(-0.5, 3.5, 12)}.items():
    y = control.input_output_response(closed_loop(levels), time, reference).outputs
    errors[name] = np.sqrt(np.mean((y - reference) ** 2))
    plt.plot(y, label=f"{name}: rms error {errors[name]:.2f}")
print("\nrms tracking error:", ", ".join(f"{name} {error:.2f}" for name, error in errors.items()))
plt.xlabel("sample"), plt.ylabel("y"), plt.legend()
plt.show()
