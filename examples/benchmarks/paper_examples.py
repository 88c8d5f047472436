"""The paper's examples over many seeds."""

import numpy as np

import sysid_subspace as sid


def feedback_rows(plant, seed, samples, noise):
    u = sid.excitation.gaussian(samples, np.sqrt(3), rng=seed)
    return sid.regressors(plant.simulate(u, noise, rng=seed), 1, [1])


def example(seed, number, method):
    if number == "i":
        plant = sid.plants.tanh_feedback()
        rows = feedback_rows(plant, seed, 300, 0.1)
    else:
        plant = sid.plants.paper_wiener_hammerstein()
        rows = sid.regressors(plant.simulate(sid.excitation.gaussian(150, rng=seed)), 0, 3)
    found = sid.decompose(rows, method=method)
    right = found.dimension == plant.dimension
    if not right:
        found = sid.decompose(rows, method=method, dimension=plant.dimension)
    return {"right dimension": right, "angle": sid.subspace_angle(found.M, plant.M)}


def uniformity(seed, a):
    rows = feedback_rows(sid.plants.sine_feedback(a), seed, 1000, 0.01)
    check = sid.pointwise(rows, decomposition=sid.decompose(rows, dimension=1), points=rows.Z[:2])
    return {"alarm": not check.uniform}
