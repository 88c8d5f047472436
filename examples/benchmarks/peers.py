"""Time one peer in this process, and print JSON. Run by the Python that has the peers.

Usage: python peers.py JOB ARRAYS.npz
"""

import contextlib
import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np


def peak_megabytes():
    """Of this process alone, on Linux: getrusage would count its parent's too."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def scikit_learn(Z, y):
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    kernel = kernels.ConstantKernel() * kernels.RBF(np.ones(Z.shape[1])) + kernels.WhiteKernel(0.1)
    yield
    yield {"log likelihood": GaussianProcessRegressor(kernel).fit(Z, y).log_marginal_likelihood()}


def gpy(Z, y):
    import GPy

    yield
    model = GPy.models.GPRegression(Z, y[:, None], GPy.kern.RBF(Z.shape[1], ARD=True))
    model.optimize()
    yield {"log likelihood": model.log_likelihood()}


def ours(Z, y):
    from sysid_subspace import gp

    yield
    yield {"log likelihood": gp.fit(Z, y).log_likelihood}


def sysidentpy(u, y, test_u, test_y, lags, terms):
    """FROLS with a cubic basis and u(t) included, which its lags allow only by a shift."""
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS
    from sysidentpy.parameter_estimation import LeastSquares

    model = FROLS(
        ylag=int(lags),
        xlag=int(lags),
        order_selection=False,
        n_terms=int(terms),
        estimator=LeastSquares(),
        basis_function=Polynomial(degree=3),
    )
    yield
    model.fit(X=u[1:, None], y=y[:-1, None])
    start = time.perf_counter()
    run = model.predict(X=test_u[1:, None], y=test_y[: int(lags), None])[:, 0]
    seconds = time.perf_counter() - start
    yield {"free run seconds": seconds, "RMSE": np.sqrt(np.mean((run - test_y[:-1])[50:] ** 2))}


def jax_sysid(u, y, states):
    """One fit of a linear model with a layer of 16 neurons beside each equation."""
    from jax import nn
    from jax_sysid.models import Model

    n, rng = int(states), np.random.default_rng(0)

    def layer(x, u, linear, inner, bias, outer, offset):
        v = np.eye(n + 1, n) @ x + np.eye(n + 1, 1, -n) @ u
        return linear @ v + outer @ nn.sigmoid(inner @ v + bias) + offset

    def weights(linear):
        shapes = (16, n + 1), 16, (len(linear), 16), len(linear)
        return [linear, *(0.1 * rng.normal(size=shape) for shape in shapes)]

    model = Model(
        n,
        1,
        1,
        state_fcn=lambda x, u, params: layer(x, u, *params[:5]),
        output_fcn=lambda x, u, params: layer(x, u, *params[5:]),
    )
    step = np.hstack([0.5 * np.eye(n), 0.1 * rng.normal(size=(n, 1))])
    model.init(params=weights(step) + weights(0.1 * rng.normal(size=(1, n + 1))))
    model.loss(rho_x0=1e-4, rho_th=1e-4)
    model.optimization(adam_epochs=1000, lbfgs_epochs=5000, iprint=-1)
    yield
    with contextlib.redirect_stdout(sys.stderr):
        model.fit(*((signal[:, None] - signal.mean()) / signal.std() for signal in (y, u)))
    yield {}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    job = globals()[sys.argv[1]](**np.load(sys.argv[2]))
    next(job)  # imports are not timed
    began = time.perf_counter()
    result = next(job)
    result["seconds"] = time.perf_counter() - began - result.get("free run seconds", 0)
    result["MB"] = peak_megabytes()
    print(json.dumps({name: float(value) for name, value in result.items()}))
