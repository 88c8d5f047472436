"""Input signals for experiments. Frequencies are in cycles per sample, up to 0.5.

The random ones draw afresh on each call unless they are given an ``rng``.
"""

import numpy as np

from .._arrays import MAX_SAMPLES, Array, Seed, as_count

__all__ = ["chirp", "gaussian", "multisine", "prbs"]


def gaussian(length: int, std: float = 1.0, rng: Seed = None) -> Array:
    """White Gaussian noise of zero mean.

    Parameters
    ----------
    length : int
    std : float
        The standard deviation.
    rng : int or numpy.random.Generator, optional

    Returns
    -------
    (length,) array
    """
    return np.random.default_rng(rng).normal(0, std, _length(length))


def prbs(length: int, amplitude: float = 1.0, hold: int = 1, rng: Seed = None) -> Array:
    """A maximum-length binary sequence of ±amplitude, each bit held for ``hold`` samples.

    Parameters
    ----------
    length : int
    amplitude : float
    hold : int
        A longer hold moves the power to lower frequencies.
    rng : int or numpy.random.Generator, optional
        Picks where the sequence starts.

    Returns
    -------
    (length,) array

    Examples
    --------
    >>> np.unique(sid.excitation.prbs(100, amplitude=2, hold=5))
    array([-2.,  2.])
    """
    from scipy.signal import max_len_seq

    bits = -(-_length(length) // as_count(hold, "hold", 1))
    order = max(bits.bit_length(), 2)
    start = np.random.default_rng(rng).integers(1, 2**order) >> np.arange(order) & 1
    return amplitude * (2.0 * max_len_seq(order, start, bits)[0][np.arange(length) // hold] - 1)


def multisine(
    length: int, band: tuple[float, float] = (0.0, 0.4), std: float = 1.0, rng: Seed = None
) -> Array:
    """One period of equally strong sines with random phases, on every DFT line in ``band``.

    Parameters
    ----------
    length : int
    band : (low, high)
        In cycles per sample. The lines at 0 and 0.5 are left out.
    std : float
        The standard deviation of the sum.
    rng : int or numpy.random.Generator, optional

    Returns
    -------
    (length,) array

    Examples
    --------
    >>> u = sid.excitation.multisine(100, band=(0.1, 0.13))
    >>> np.flatnonzero(abs(np.fft.rfft(u)) > 1).tolist()
    [10, 11, 12, 13]
    """
    low, high = _band(band)
    frequencies = np.fft.rfftfreq(_length(length))
    lines = (low <= frequencies) & (frequencies <= high) & (frequencies % 0.5 != 0)
    if not lines.any():
        raise ValueError(f"no line of a {length}-sample period lies in the band {band}")
    phases = np.random.default_rng(rng).uniform(0, 2 * np.pi, len(lines))
    signal = np.fft.irfft(lines * np.exp(1j * phases), length)
    return signal * (std / signal.std())


def chirp(length: int, band: tuple[float, float] = (0.0, 0.4), amplitude: float = 1.0) -> Array:
    """A sine whose frequency rises linearly through ``band``.

    Parameters
    ----------
    length : int
    band : (low, high)
        In cycles per sample.
    amplitude : float

    Returns
    -------
    (length,) array
    """
    low, high = _band(band)
    t = np.arange(_length(length))
    return amplitude * np.sin(2 * np.pi * t * (low + (high - low) * t / (2 * length)))


def _length(length: int) -> int:
    if as_count(length, "length", 1) > MAX_SAMPLES:
        raise ValueError(f"a length of {length:,} passes the limit of {MAX_SAMPLES:,} samples")
    return length


def _band(band: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= band[0] <= band[1] <= 0.5:
        raise ValueError(f"band must rise within 0 to 0.5 cycles per sample, not {band}")
    return band
