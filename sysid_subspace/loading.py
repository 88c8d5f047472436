"""``load``: a saved model of any family."""

from ._runtime import PathLike
from .dynamics.model import Model
from .dynamics.saving import read_model
from .narx.model import NARX
from .state_space.model import HiddenState
from .wiener_hammerstein.model import WienerHammerstein


def load(path: PathLike) -> Model:
    """Read a model written by its ``save``. The file is plain JSON; no code in it is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Model
        Of the family that was saved. A damaged, edited or newer file gives a ValueError.

    Examples
    --------
    >>> u = sid.excitation.gaussian(300, std=1.7, rng=0)
    >>> data = sid.plants.tanh_feedback().simulate(u, noise=0.05, rng=0)
    >>> sid.identify(data, y_lags=1, u_lags=[1], dimension=1).save("plant.json")
    >>> sid.load("plant.json").dimension
    1
    """
    return read_model(
        path, {family.family: family for family in (NARX, HiddenState, WienerHammerstein)}
    )
