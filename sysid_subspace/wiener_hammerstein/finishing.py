"""From fitted blocks to a model in the user's units, with a verdict on its form."""

import numpy as np

from .._arrays import spread
from ..dynamics.model import Model
from ..estimation.finishing import Finish
from ..estimation.fit import Fit
from ..regression.held_out import compare
from ..regression.nonlinearity import Nonlinearity
from ..regression.varpro import Rows
from ..regression.whitening import Whitening
from ..structure import evidence
from ..structure.wording import Table
from .model import WienerHammerstein, cascade
from .rational import Filter, history
from .structure import blocks_of

FINEST = 1e-5  # of the output's deviation: a smaller residual counts as none
SETTLING = 5000  # samples
NEGLIGIBLE = 0.005  # of the output's deviation: a smaller residual is no argument against the form
FEWEST_SAMPLES = 100  # fewer cannot refute the form
BLOCKED = 1e-3  # a filter of a lower static gain cannot carry the offset


def is_adequate(fit: Fit, rng: np.random.Generator) -> bool:
    """Whether the residual is free of nonlinear dependence on the inputs and on past outputs."""
    if fit.point.variances[0] < NEGLIGIBLE**2 or len(fit.data) < FEWEST_SAMPLES:
        return True
    at, errors = fit.plant.layout, fit.point.errors[:, 0]
    u, y = fit.signals[:, at.u.start], fit.signals[:, at.y.start]
    times = np.flatnonzero(fit.data.present[:, 0])
    times = times[spread(len(times), 4000)]
    Z = np.vstack([history(u, 8), history(y, 4), history(errors, 5)[1:]])[:, times].T
    whitening = Whitening.of(Z)
    rows, _ = evidence.detrended(Rows(whitening(Z), errors[None, times], np.full(1, FINEST**2)))
    found, _ = evidence.Search(whitening.directions(np.eye(Z.shape[1])), rng, most=1).run(rows)
    return not (found.expansion.dimension and compare(rows.Y, found.residuals(rows)).useful)


def finished(
    finish: Finish, trials: Table, notes: list[str], adequate: bool, baseline: Model | None
) -> WienerHammerstein:
    """The model in the user's units, by the convention for gain, offset and delay."""
    blocks, data = blocks_of(finish.fit), finish.data
    (y_mean, u_mean), (y_scale, u_scale) = data.mean, data.scale
    gains = []
    for block in (blocks.front, blocks.back):
        response = block.impulse_response(SETTLING)
        gains.append(np.linalg.norm(response) * np.sign(response[abs(response).argmax()]))
    front, back = blocks.front.scaled(1 / gains[0]), blocks.back.scaled(1 / gains[1])
    stretch, size = gains[0] / u_scale, gains[1] * y_scale
    shift = -stretch * u_mean * front.b.sum() / front.a.sum()
    level, offset = size * blocks.weights[0], float(y_mean + y_scale * blocks.offset)
    if abs(steady := back.b.sum() / back.a.sum()) > BLOCKED:
        level, offset = level + offset / steady, 0.0
    weights = size * blocks.weights[:, None]
    f = Nonlinearity(blocks.functions, weights[2:], weights[1:2], np.array([level]))
    f = f.over(np.array([[stretch]]), np.array([shift]))

    system = cascade(front, f, Filter(np.pad(back.b, (blocks.delay, 0)), back.a), offset)
    U = data.values[:SETTLING, 1:] * u_scale + u_mean
    settled = system.run(np.zeros(len(system.states)), np.full((SETTLING, 1), u_mean)).end
    V = np.hstack([system.run(settled, U, states=True).X, U])
    rho = (finish.fit.rho.T - shift) / stretch
    return WienerHammerstein(
        **finish.common_fields(V, rho, notes),
        noise_model=finish.noise_model(
            np.zeros((len(system.states), finish.fit.plant.layout.states))
        ),
        front=front,
        back=back,
        delay=blocks.delay,
        nonlinearity=f,
        offset=offset,
        adequate=adequate,
        trials=trials,
        rho_sample=rho[spread(len(rho), 300), 0],
        linear=baseline,
    )
