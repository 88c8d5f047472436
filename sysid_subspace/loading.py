"""``load``: a saved model of any family."""

from ._runtime import PathLike
from .dynamics.model import Model
from .dynamics.saving import read_model
from .narx.model import NARX
from .state_space.model import HiddenState
from .wiener_hammerstein.model import WienerHammerstein


def load(path: PathLike) -> Model:
    """Read a model written by its ``save``. The file is plain JSON; no code in it is run."""
    return read_model(
        path, {family.family: family for family in (NARX, HiddenState, WienerHammerstein)}
    )
