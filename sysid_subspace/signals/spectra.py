"""A record's own frequency response, by the local rational method.

Over a narrow band, the Fourier transforms of an unbroken stretch obey A Y = B U + T, where A, B
and T are polynomials of low degree in the frequency. B / A is the response. T is the transient of
the stretch's two ends, which a window would only soften. Each band is one least-squares problem.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft, sparse

from .._arrays import Array
from .data import Data, Records, as_records, require_variation, stretches
from .labels import labels
from .screening import screened

MOST_FREQUENCIES = 400
LOWEST_CYCLES = 2  # periods of the lowest frequency in the longest stretch
DEGREE = 2  # of the polynomials: enough for one resonance in a band
LINES_PER_SIGNAL = 8  # in a band: over twice the coefficients that a signal brings
LINES_PER_STRETCH = 2 * (DEGREE + 1)  # and twice those of each stretch's transient
WIDEST_BAND = 0.5  # cycles per sample: all the lines there are
LONGEST_BRIDGE = 5  # sampling intervals that a straight line may cross; longer gaps cut the record
SLOW_RATE_SHARE = 1 / 8  # of a slower logger's rate: up to here, bridging loses 5% of the gain
LONGEST_DELAY = 0.25  # of the longest stretch, so that most of it is left after aligning
DELAY_PEAK = 9  # times the median correlation: six standard deviations of a Gaussian one
TAPS = 4  # of an impulse response, from its peak: in differences, they hold most of a lag's power
EXCITED = 0.05  # the least share of the power around it that an excited line or band has
STEP_POWER = 0.5  # of the mean: a step's differences have this at every line, and leakage not
ROUNDING = 1e-20  # a relative power below this is rounding error
COLLINEAR = 1e-6  # the least singular value, relative to the largest, of distinct inputs


def frequency_response(data: Records) -> Any:
    """Estimate the frequency response of a record, with its coherence, without a model.

    Of a nonlinear plant, this is the best linear approximation under the record's input.
    Feedback biases it: where a disturbance drives the loop, the estimate tends to minus the
    inverse of the controller, and the coherence may still be high.

    Parameters
    ----------
    data : Data or list of Data
        Loggers' codes and frozen readings count as gaps. A gap of up to four samples is bridged
        by a straight line, and a longer one cuts the record in two.

    Returns
    -------
    control.FrequencyResponseData
        At up to 400 frequencies ``omega``, in rad/s, or rad/sample where ``dt`` is True. They
        start at two periods in the longest stretch, and leave out bands that an input does not
        excite. ``coherence`` is the share of each output's power that the inputs explain, from 0
        to 1: (frequencies,) for one output, and (outputs, frequencies) for several. Where it is
        low, noise or nonlinearity dominates and the estimate scatters.

    Raises
    ------
    ValueError
        If the record is too short, a signal is constant, or the inputs move together.

    Examples
    --------
    >>> u = sid.excitation.gaussian(1000, rng=0)
    >>> response = sid.frequency_response(sid.Data(u[3:], 2 * u[:-3], dt=0.1))
    >>> print(response.magnitude.mean().round(2), response.coherence.min().round(2))
    2.0 1.0
    """
    import control

    records = [screened(record)[0] for record in as_records(data)]
    require_variation(records)
    first, inputs = records[0], len(records[0].inputs)
    interval = max(map(_logging_interval, records))
    # Differences have no offset, and a step or an integrator's drift leaks little from them.
    pieces = [np.diff(part, axis=0) for record in records for part in _bridged(record, interval)]
    pieces = _long_enough(pieces, inputs)
    scale = _scales(pieces, first)
    pieces = [piece / scale for piece in pieces]
    delays = _delays(pieces, inputs)
    pieces = _long_enough(pieces, inputs, lost=int(delays.max()))
    lines = _Lines.of(pieces, delays)
    highest = 0.5 if interval == 1 else SLOW_RATE_SHARE / interval
    bands = _bands(lines, highest)
    if not bands:
        raise ValueError(
            f"no band of frequencies is excited by {' and '.join(first.inputs)}: "
            "the record is too short, or its inputs move too little"
        )

    fits = [_fit_band(lines, band, centre) for centre, band in bands.items()]
    omega = 2 * np.pi * np.array(list(bands))
    response = np.stack([gains for gains, _ in fits], axis=-1)
    response *= np.exp(-1j * delays[..., None] * omega)
    response *= (scale[inputs:, None] / scale[:inputs])[..., None]
    coherence = np.stack([shares for _, shares in fits], axis=-1)
    names = labels(first.dt, inputs=first.inputs, outputs=first.outputs)
    result = control.FrequencyResponseData(response, omega / first.dt, sysname="record", **names)
    result.coherence = coherence[0] if len(coherence) == 1 else coherence
    return result


def _logging_interval(record: Data) -> int:
    """The usual number of samples from one value to the next, in the slowest output."""
    steps = [np.diff(np.flatnonzero(~np.isnan(column))) for column in record.Y.T]
    return max((int(np.median(step)) for step in steps if len(step)), default=1)


def _bridged(record: Data, interval: int) -> list[Array]:
    """The unbroken stretches, (samples, inputs + outputs) each, once short gaps are bridged."""
    values = np.hstack([record.U, record.Y])
    for column in values.T:
        known, missing = np.flatnonzero(~np.isnan(column)), np.flatnonzero(np.isnan(column))
        if len(known):
            spans = np.diff(known, prepend=-np.inf, append=np.inf)[np.searchsorted(known, missing)]
            short = missing[spans <= LONGEST_BRIDGE * interval]
            column[short] = np.interp(short, known, column[known])
    return [values[span] for span in stretches(values)]


def _band_width(lengths: Sequence[int], inputs: int) -> float:
    """The narrowest band, in cycles per sample, in which the longest stretches give a fit."""
    samples = np.cumsum(sorted(lengths, reverse=True))
    needed = LINES_PER_SIGNAL * (inputs + 1) + LINES_PER_STRETCH * np.arange(1, len(samples) + 1)
    return float(np.min(needed / samples, initial=np.inf))


def _long_enough(pieces: list[Array], inputs: int, lost: int = 0) -> list[Array]:
    """The stretches that say more than their own transient, once each has lost some samples."""
    kept = [piece for piece in pieces if (len(piece) - lost) * WIDEST_BAND > LINES_PER_STRETCH]
    if _band_width([len(piece) - lost for piece in kept], inputs) > WIDEST_BAND:
        needed = round(_band_width([1], inputs) / WIDEST_BAND) + lost + 1
        longest = max((len(piece) + 1 for piece in pieces), default=0)
        raise ValueError(
            f"too few samples for a frequency response: the longest stretch without a gap has "
            f"{longest}, and {needed} would do"
        )
    return kept


def _scales(pieces: list[Array], record: Data) -> Array:
    """The size of each signal's differences. Inputs that cannot be told apart are refused."""
    values = np.vstack(pieces)
    scale = np.sqrt(np.mean(values**2, axis=0))
    for name, size in zip(record.inputs + record.outputs, scale, strict=True):
        if size == 0:
            raise ValueError(f"{name} is constant within each stretch, so it shows no response")
    singular = np.linalg.svd((values / scale)[:, : len(record.inputs)], compute_uv=False)
    if singular[-1] < COLLINEAR * singular[0]:
        raise ValueError(
            f"the inputs {', '.join(record.inputs)} move together, so their responses cannot be "
            "told apart: leave one out, or excite them independently"
        )
    return scale


def _delays(pieces: list[Array], inputs: int) -> Array:
    """The delay of each path, (outputs, inputs), in samples; 0 where none is seen."""
    delays = _peaks(pieces, inputs)
    if inputs == 1:
        return delays
    # A strong path hides a weak one, so look again at what the first taps of each path leave.
    values = np.vstack(pieces)
    for output, lags in zip(values.T[inputs:], delays, strict=True):
        sample = np.arange(len(values))[:, None] - lags
        taps = np.hstack([values[(sample - k).clip(0), np.arange(inputs)] for k in range(TAPS)])
        output -= taps @ np.linalg.lstsq(taps.T @ taps, taps.T @ output, rcond=None)[0]
    left = np.split(values, np.cumsum([len(piece) for piece in pieces[:-1]], dtype=int))
    return np.where(delays > 0, delays, _peaks(left, inputs))


def _peaks(pieces: list[Array], inputs: int) -> Array:
    """The lag of each cross-correlation's peak, (outputs, inputs), or 0 where it has none."""
    lags = int(LONGEST_DELAY * max(map(len, pieces)))
    correlation = np.zeros((pieces[0].shape[1] - inputs, inputs, lags))
    for piece in pieces:
        reach = min(lags, len(piece))
        size = fft.next_fast_len(len(piece) + reach, real=True)
        U, Y = np.split(fft.rfft(piece.T, size), [inputs])
        for row, output in zip(correlation, Y, strict=True):
            row[:, :reach] += fft.irfft(output * U.conj(), size)[:, :reach]
    # Partial correlations, so that an input does not take on the delay of one that it resembles.
    products = sum(piece[:, :inputs].T @ piece[:, :inputs] for piece in pieces)
    strength = abs(np.linalg.inv(products) @ correlation)
    clear = strength.max(axis=-1) > DELAY_PEAK * np.median(strength, axis=-1)
    return np.where(clear, strength.argmax(axis=-1), 0)


@dataclass(frozen=True, eq=False)
class _Lines:
    """The Fourier lines of all stretches, by rising frequency."""

    frequency: Array  #: (lines,), in cycles per sample
    stretch: Array  #: (lines,), which one each line is from
    U: Array  #: (lines, outputs, inputs), delayed to meet each output
    Y: Array  #: (lines, outputs)
    lengths: list[int]  #: of the stretches

    @classmethod
    def of(cls, pieces: list[Array], delays: Array) -> _Lines:
        inputs, lost = delays.shape[1], int(delays.max())
        frequency, stretch, U, Y = [], [], [], []
        for index, piece in enumerate(pieces):
            times = np.arange(lost, len(piece))
            delayed = piece[times[:, None, None] - delays, np.arange(inputs)]
            frequency.append(fft.rfftfreq(len(times))[1:])
            stretch.append(np.full(len(times) // 2, index))
            U.append(fft.rfft(delayed, axis=0, norm="ortho")[1:])
            Y.append(fft.rfft(piece[times, inputs:], axis=0, norm="ortho")[1:])
        order = np.argsort(np.concatenate(frequency), kind="stable")
        f, s, u, y = (np.concatenate(parts)[order] for parts in (frequency, stretch, U, Y))
        return cls(f, s, u, y, [len(piece) - lost for piece in pieces])


class _Transients:
    """Polynomials in the frequency, one set for each stretch, orthonormal over a band's lines."""

    def __init__(self, offset: Array, stretch: Array) -> None:
        _, group, counts = np.unique(stretch, return_inverse=True, return_counts=True)
        self.bases: list[Any] = []
        self.coefficients: list[int] = []  # how many there are, up to each degree
        for degree in range(DEGREE + 1):
            term = self.removed(offset**degree, degree - 1) * (counts[group] > degree)
            norm = np.sqrt(np.bincount(group, term**2))
            term /= np.where(norm > 0, norm, 1)[group]
            self.bases.append(sparse.csr_matrix((term, group, np.arange(len(term) + 1))))
            self.coefficients.append(int(np.minimum(counts, degree + 1).sum()))

    def removed(self, values: Array, degree: int) -> Array:
        """What is left of ``values`` beside transients up to this degree."""
        for basis in self.bases[: degree + 1]:
            values = values - basis @ (basis.T @ values)
        return values


def _bands(lines: _Lines, highest: float) -> dict[float, slice]:
    """The lines around each excited frequency of a logarithmic grid, by rising frequency."""
    lowest = LOWEST_CYCLES / max(lines.lengths)
    if lowest >= highest:
        return {}
    grid = np.geomspace(lowest, highest, MOST_FREQUENCIES)
    narrowest = _band_width(lines.lengths, lines.U.shape[-1])
    bands = {}
    for target in grid:
        width = max(narrowest, 2 * (grid[1] / grid[0] - 1) * target)
        start = np.clip(target - width / 2, 0, 0.5 - width)
        band = slice(*np.searchsorted(lines.frequency, [start, start + width], side="right"))
        if len(strong := _strong_lines(lines, band)):
            centre = strong[np.argmin(abs(strong - target))]
            if lowest <= centre <= highest and centre < 0.5:
                bands[float(centre)] = band
    return {centre: bands[centre] for centre in sorted(bands) if _is_excited(lines, bands[centre])}


def _strong_lines(lines: _Lines, band: slice) -> Array:
    """A band's frequencies that are more than the skirt of a sine in it, or in the next band."""
    count = band.stop - band.start
    around = slice(max(band.start - count, 0), band.stop + count)
    frequency, U = lines.frequency[around], lines.U[around, 0]
    # A line may stand out in the differences, or in the signal itself. The differences of a
    # stretch's two ends add a constant to every line, which is no part of the signal's spectrum.
    ends = np.median(U.real, axis=0) + 1j * np.median(U.imag, axis=0)
    undifferenced = (U - ends) / np.sin(np.pi * frequency)[:, None]
    strong = np.zeros(len(U), dtype=bool)
    for transform in U, undifferenced:
        spectrum = np.sum(abs(transform) ** 2, axis=1)
        strong |= spectrum >= EXCITED * spectrum.max()
    inside = slice(band.start - around.start, band.stop - around.start)
    return frequency[inside][strong[inside]]


def _is_excited(lines: _Lines, band: slice) -> bool:
    """Whether each input has power here, beyond the smooth leakage from other bands."""
    U, frequency = lines.U[band, 0], lines.frequency[band]
    transients = _Transients(_offsets(frequency, frequency.mean()), lines.stretch[band])
    power, varying, rough = (
        np.mean(abs(part) ** 2, axis=0)
        for part in (U, transients.removed(U, 0), transients.removed(U, DEGREE))
    )
    # The inputs are scaled to a mean power of one. A lone step's spectrum is smooth, but strong.
    return bool(np.all((power > STEP_POWER) | (rough > EXCITED * varying + ROUNDING)))


def _offsets(frequency: Array, centre: float) -> Array:
    return (frequency - centre) / np.ptp(frequency)


def _fit_band(lines: _Lines, band: slice, centre: float) -> tuple[Array, Array]:
    """The response, (outputs, inputs), and the coherence, (outputs,), at a band's centre."""
    offset = _offsets(lines.frequency[band], centre)
    transients = _Transients(offset, lines.stretch[band])
    gains, coherences = [], []
    for output in range(lines.Y.shape[1]):
        gain, coherence = _fit_output(
            lines.U[band, output], lines.Y[band, output], offset, transients
        )
        gains.append(gain)
        coherences.append(coherence)
    return np.array(gains), np.array(coherences)


def _fit_output(U: Array, Y: Array, offset: Array, transients: _Transients) -> tuple[Array, float]:
    """Fit each degree, with and without transients, and keep the one of least BIC."""
    count, inputs = U.shape
    powers = offset[:, None] ** np.arange(DEGREE + 1)
    floor = ROUNDING * np.mean(abs(Y) ** 2) + np.finfo(float).tiny
    least, gain, coherence = np.inf, np.zeros(inputs, dtype=complex), 0.0
    for degree in range(DEGREE + 1):
        forced = (powers[:, : degree + 1, None] * U[:, None]).reshape(count, -1)
        table = np.column_stack([forced, -powers[:, 1 : degree + 1] * Y[:, None], Y])
        fitted = table.shape[1] - 1
        for reduced, spent in (
            (table, fitted),
            (transients.removed(table, degree), fitted + transients.coefficients[degree]),
        ):
            if count - spent < fitted:
                continue
            solution = np.linalg.lstsq(reduced[:, :-1], reduced[:, -1], rcond=None)[0]
            b, a = np.split(solution, [forced.shape[1]])
            A = 1 + powers[:, 1 : degree + 1] @ a
            error = (reduced[:, -1] - reduced[:, :-1] @ solution) / A
            noise = np.sum(abs(error) ** 2) / (count - spent) + floor
            bic = count * np.log(noise) + spent * np.log(2 * count)
            if bic < least:
                # Each fitted coefficient takes up one line's noise, which explains nothing.
                explained = np.mean(abs(U @ b[:inputs]) ** 2) - noise * fitted / count
                explained = max(explained, 0.0)
                least, gain, coherence = bic, b[:inputs], float(explained / (explained + noise))
    return gain, coherence
