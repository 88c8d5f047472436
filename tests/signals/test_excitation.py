import numpy as np

from sysid_subspace import excitation


def test_prbs_has_the_autocorrelation_of_a_maximal_sequence():
    u = excitation.prbs(127, rng=0)
    assert {u @ np.roll(u, shift) for shift in range(1, 127)} == {-1}
    assert (np.ptp(excitation.prbs(30, hold=3).reshape(-1, 3), axis=1) == 0).all()


def test_multisine_is_flat_in_its_band_and_zero_outside():
    u = excitation.multisine(200, (0.1, 0.2), std=2, rng=0)
    spectrum = abs(np.fft.rfft(u))
    np.testing.assert_allclose(
        spectrum, spectrum[20] * np.isin(range(101), range(20, 41)), atol=1e-9
    )
    np.testing.assert_allclose(u.std(), 2)


def test_chirp_makes_as_many_cycles_as_its_mean_frequency_gives():
    crossings = np.count_nonzero(np.diff(excitation.chirp(1000, (0.01, 0.09)) >= 0))
    assert abs(crossings - 100) <= 1


def test_draws_are_fresh_unless_seeded():
    assert (excitation.gaussian(5) != excitation.gaussian(5)).all()
    assert (excitation.gaussian(5, rng=1) == excitation.gaussian(5, rng=1)).all()
