"""From fitted blocks to a model in the user's units, with a verdict on its form."""

import numpy as np

from .._arrays import spread
from ..dynamics.rest import Coverage
from ..regression.held_out import compare
from ..regression.nonlinearity import Nonlinearity
from ..regression.varpro import Rows
from ..regression.whitening import Whitening
from ..signals.data import Data
from ..structure import evidence
from ..structure.wording import Table
from .blocks import Blocks
from .model import WienerHammerstein, cascade
from .rational import Filter, history
from .search import FINEST

NEGLIGIBLE = 0.005  # of the output's deviation: a smaller residual is no argument against the form


def is_adequate(blocks: Blocks, rng: np.random.Generator) -> bool:
    """Whether the residual is free of nonlinear dependence on the inputs and on past outputs."""
    if blocks.variance < NEGLIGIBLE**2 or len(blocks.errors) < 100:
        return True
    errors, (y, _) = blocks.errors_by_sample[:, 0], blocks.training.values.T
    times = blocks.training.times[spread(len(blocks.errors), 4000)]
    Z = np.vstack([history(blocks.source, 8), history(y - errors, 4), history(errors, 5)[1:]])[
        :, times
    ].T
    whitening = Whitening.of(Z)
    rows, _ = evidence.detrended(Rows(whitening(Z), errors[None, times], np.full(1, FINEST**2)))
    found, _ = evidence.Search(whitening.directions(np.eye(Z.shape[1])), rng, most=1).run(rows)
    return not (found.expansion.dimension and compare(rows.Y, found.residuals(rows)).useful)


def finished(
    blocks: Blocks,
    record: Data,
    trials: Table,
    notes: list[str],
    adequate: bool,
    baseline: WienerHammerstein | None,
) -> WienerHammerstein:
    """The model in the user's units, by the convention for gain, offset and delay."""
    training = blocks.training
    (y_mean, u_mean), (y_scale, u_scale) = training.mean, training.scale
    gains = []
    for block in (blocks.front, blocks.back):
        response = block.impulse_response(5000)
        gains.append(np.linalg.norm(response) * np.sign(response[abs(response).argmax()]))
    front, back = blocks.front.scaled(1 / gains[0]), blocks.back.scaled(1 / gains[1])
    stretch, size = gains[0] / u_scale, gains[1] * y_scale
    u_start = u_mean + u_scale * training.values[0, 1] * training.starts_at_rest
    shift = -stretch * u_start * front.b.sum() / front.a.sum()
    level = size * (blocks.weights[0] * shift + blocks.from_start(blocks.bent)[0] - blocks.bent[0])
    offset = float(y_mean + y_scale * blocks.offset)
    if abs(steady := back.b.sum() / back.a.sum()) > 1e-3:
        level, offset = level + offset / steady, 0.0
    f = Nonlinearity(
        blocks.units.over(np.array([[stretch]]), np.array([shift])),
        size * blocks.weights[1:, None],
        np.array([[size * blocks.weights[0] * stretch]]),
        np.array([level]),
    )
    system = cascade(front, f, Filter(np.pad(back.b, (blocks.delay, 0)), back.a), offset)
    U = training.values[:, 1:] * u_scale + u_mean
    settled = system.run(np.zeros(len(system.states)), np.full((5000, 1), u_start)).end
    visited = system.run(settled, U[:5000], states=True).X
    rho = (blocks.hidden[:, None] - shift) / stretch
    Y = training.values[:, :1] * y_scale + y_mean
    return WienerHammerstein(
        inputs=record.inputs,
        outputs=record.outputs,
        dt=record.dt,
        noise=np.array([np.sqrt(blocks.variance) * y_scale]),
        coverage=Coverage.of(np.hstack([visited, U[:5000]]), Y, rho, len(training.times)),
        notes=tuple(notes),
        front=front,
        back=back,
        delay=int(blocks.delay),
        nonlinearity=f,
        offset=offset,
        adequate=adequate,
        trials=trials,
        rho_sample=rho[spread(len(rho), 300), 0],
        linear=baseline,
    )
