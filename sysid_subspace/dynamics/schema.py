"""What a saved model holds, in format 2.

These classes are the file format, and no order of keys matters in it. A change to any of them
needs a new version and a migration in ``saving.py``. The models' own fields may change freely, as
long as they convert to and from these.
"""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

Array = np.ndarray  # as {"type": "int" or "float", "shape": [...], "values": [...]}, row by row
Count = Annotated[int, Meta(ge=0, le=100_000)]


class Column(Struct):
    """Of a table."""

    label: str
    cells: list[int | float | str | None]


class BasisFunctions(Struct):
    directions: Array
    centres: Array
    widths: Array
    shapes: Array
    groups: Array


class Nonlinearity(Struct, rename={"functions": "units"}):
    functions: BasisFunctions
    weights: Array
    slope: Array
    offset: Array


class System(Struct):
    linear: Array
    injection: Array
    selection: Array
    offset: Array
    f: Nonlinearity
    states: list[str]


class NoiseModel(Struct):
    gain: Array
    arma: Array


class Coverage(Struct):
    points: Array
    scale: Array
    y_mean: Array
    y_scale: Array
    rho_low: Array
    rho_high: Array
    samples: int
    signals: Array


class Realisation(Struct):
    system: System
    delays: Array
    coverage: Coverage


class Uncertainty(Struct):
    fitted: Realisation
    places: Array
    root: Array
    rivals: tuple[Realisation, ...]
    weights: Array
    scatter: Array
    wander: Array


class Decomposition(Struct):
    M: Array
    A: Array
    f: Nonlinearity
    z0: Array
    scale: Array
    names: tuple[str, ...]
    outputs: tuple[str, ...]
    method: str
    trials: list[Column]
    notes: tuple[str, ...]
    rho_sample: Array
    residual_sample: Array
    angle_quantiles: Array


class Filter(Struct):
    b: Array
    a: Array


class Model(Struct, tag_field="family"):
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    dt: bool | float
    noise: Array
    noise_model: NoiseModel
    criterion: str
    expected_error: Array | None
    uncertainty: Uncertainty | None
    stopped: str
    coverage: Coverage
    notes: tuple[str, ...]


class NARX(Model, tag="narx"):
    decomposition: Decomposition
    lags: dict[str, list[Count]]  # by name; the signals' order is that of outputs, then inputs
    linear: AnyModel | None


class HiddenState(Model, tag="state_space"):
    decomposition: Decomposition
    core: System
    delays: tuple[Count, ...]
    state_root: Array
    readings: tuple[str, ...]
    state_readings: tuple[str, ...]
    linear: AnyModel | None


class WienerHammerstein(Model, tag="wiener-hammerstein"):
    front: Filter
    back: Filter
    delay: Count
    nonlinearity: Nonlinearity
    offset: float
    adequate: bool
    trials: list[Column]
    rho_sample: Array
    linear: AnyModel | None


AnyModel = NARX | HiddenState | WienerHammerstein
