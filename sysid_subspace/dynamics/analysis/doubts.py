"""What a record leaves undetermined, and the experiment that would settle it."""

from collections.abc import Iterator

import numpy as np

from . import description_text as text
from .description import Description

LOOSE_GAIN = 0.25  # half an interval, over the output's largest gain: a wider one is undetermined
LOOSE_MODE = 3.0  # the ratio of an interval's ends: likewise
SETTLING = 4  # time constants


def doubts(found: Description) -> Iterator[str]:
    """Sentences on the gains, the modes, a possible nonlinearity and the record's range."""
    model = found.model
    if model.uncertainty is None:
        return
    yield from _gains(found)
    yield from _modes(found)
    rivals = zip(model.uncertainty.rivals, model.uncertainty.weights, strict=True)
    bent = sum(weight for rival, weight in rivals if len(rival.system.f.functions))
    if not len(model.system.f.functions) and bent > 1 - found.level:
        yield "A weak nonlinearity fits about as well: larger moves of the input would tell."
    if len(model.inputs) <= text.MOST_COLUMNS:
        visited = model.coverage.visited(model.system)
        inputs = slice(len(model.inputs))
        ends = (text.tidy(pick(visited, axis=0), model)[inputs] for pick in (np.min, np.max))
        spans = ", and ".join(map("{} from {:g} to {:g}".format, model.inputs, *ends, strict=True))
        yield f"The record covers {spans}; to use the model beyond that, excite the plant there."


def _gains(found: Description) -> Iterator[str]:
    model = found.model
    gain, low, high = text.standardised(text.gains_or_rates(found), model)
    widths = (high - low) / 2 / (abs(gain).max(axis=1, keepdims=True) + 1e-300)
    unsure = widths > np.where(low * high < 0, LOOSE_GAIN / 2, LOOSE_GAIN)  # or even its sign
    if unsure.any():
        names = " and ".join(np.array(model.inputs)[unsure.any(axis=0)])
        alone = ", one input at a time" if len(model.inputs) > 1 else ""
        hold = _time(SETTLING * found.time_constants.max(initial=model.dt), found)
        yield (
            f"The record leaves a gain from {names} undetermined. To settle it, step between two "
            f"levels{alone}, and hold each for {hold} or more."
        )


def _modes(found: Description) -> Iterator[str]:
    """On the slowest that is in doubt."""
    for mode in found.modes[: text.MOST_MODES]:
        low, high = sorted(map(abs, mode.time_constant_interval))
        if high <= LOOSE_MODE * low:
            continue
        if text.rings(mode):
            cycles = f"{mode.frequency:.3g} {text.frequency_unit(found.model)}"
            yield f"The record hardly shows the damping at {cycles}: sweep slowly around there."
        else:
            yield (
                f"The record hardly shows the time constant of {_time(mode.time_constant, found)}: "
                f"use larger steps, some held for about that long and some for {SETTLING} times "
                "as long."
            )
        return


def _time(time: float, found: Description) -> str:
    return f"{float(f'{abs(time):.2g}'):g} {text.time_unit(found.model)}"
