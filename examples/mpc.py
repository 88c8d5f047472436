"""Identify a plant from a noisy record, and close a constrained MPC around it. Needs CasADi."""

import casadi
import matplotlib.pyplot as plt
import numpy as np

import sysid_subspace as sid

DT, NOISE = 1.0, 0.01  # seconds; metres
HORIZON, MOVE_WEIGHT, MOST_MOVE, HIGHEST = 20, 0.5, 0.15, 2.0
rng = np.random.default_rng(0)


def plant(x, valve, leak=0.0):
    """A slow equal-percentage valve fills a tank that drains through a hole."""
    flow, level = x
    flow, inflow = flow + 0.4 * (25 ** (valve - 1) - flow), 0.4 * flow
    return np.array([flow, max(level + inflow - (0.2 + leak) * np.sqrt(level), 0)])


x, valves, levels = np.array([0.2, 0.16]), np.repeat(rng.uniform(0.3, 1, 80), 12), []
for valve in valves:
    levels.append(x[1] + NOISE * rng.normal())
    x = plant(x, valve)
record = sid.Data(valves, levels, DT, "valve", "level")
model = sid.identify(record, order=2, dimension=2, focus="simulation")
print(model)


def controller(model):
    """A function from the estimate, the last input and the set point to the next inputs."""
    step, problem = model.to_casadi(), casadi.Opti()
    start, drift = problem.parameter(step.size1_in("x")), problem.parameter(step.size1_in("x"))
    forecast, last, target = problem.parameter(HORIZON), problem.parameter(), problem.parameter()
    u, excess = problem.variable(HORIZON), problem.variable()
    x, outputs = start, []
    for k in range(HORIZON):
        x, y = step(x, u[k])
        x = x + drift
        outputs.append(y + forecast[k])
    y, moves = casadi.vertcat(*outputs), casadi.diff(casadi.vertcat(last, u))
    problem.minimize(casadi.sumsqr(y - target) + MOVE_WEIGHT * casadi.sumsqr(moves) + 100 * excess)
    problem.subject_to([problem.bounded(0.3, u, 1), problem.bounded(-MOST_MOVE, moves, MOST_MOVE)])
    problem.subject_to([y <= HIGHEST + excess, excess >= 0])  # soft, so that it stays feasible
    quiet = {"print_level": 0, "sb": "yes", "tol": 1e-6}
    problem.solver("ipopt", {"expand": True, "print_time": False}, quiet)
    return problem.to_function("mpc", [start, drift, forecast, last, target, u], [u])


def closed_loop(model):
    """The true level and the valve's position. The plan is made while the last input acts."""
    solve, estimator = controller(model), model.estimator(disturbance=True)
    x, plan, log = np.array([0.2, 0.16]), np.full(HORIZON, 0.5), []
    for target, leak in zip(reference, leaks, strict=True):
        valve = plan[0]
        now = estimator.update(valve, x[1] + NOISE * rng.normal())
        plan = solve(now.state, now.drift, now.forecast(HORIZON), valve, target, plan)
        plan = plan.full().ravel()
        log.append((x[1], valve))
        x = plant(x, valve, leak)
    return np.array(log).T


reference = np.repeat([0.3, 2.2, 0.6, 0.2, 1.0, 1.0, 1.0, 1.0], 25)  # one lies beyond the limit
leaks = np.where(np.arange(len(reference)) >= 125, 0.03, 0)  # which no record has shown
runs = {"nonlinear model": closed_loop(model), "linear baseline": closed_loop(model.baseline)}

settled = (np.arange(len(reference)) % 25 >= 15) & (leaks == 0)  # the end of each step
errors, offsets = {}, {}
_, (top, bottom) = plt.subplots(2, sharex=True, layout="constrained")
top.step(range(len(reference)), reference, "0.6", where="post", label="set point")
top.axhline(HIGHEST, color="0.6", linestyle=":", label="limit")
for name, (level, valve) in runs.items():
    errors[name] = np.sqrt(np.mean((level - reference.clip(max=HIGHEST))[settled] ** 2))
    offsets[name] = np.mean((level - reference)[-15:])
    print(
        f"{name}: rms error once settled {errors[name]:.3f} m, highest level {level.max():.3f} m, "
        f"offset after the leak {offsets[name]:.3f} m"
    )
    top.plot(level, label=name)
    bottom.step(range(len(valve)), valve, where="post")
top.set(ylabel="level (m)"), bottom.set(xlabel="time (s)", ylabel="valve"), top.legend()
plt.show()
