import numpy as np
import pytest
import static_maps
from hypothesis import given
from hypothesis import strategies as st

import sysid_subspace as sid

Z, Y, M, _ = static_maps.reference(np.random.default_rng(7), 400, 5)


@pytest.fixture(scope="module")
def found():
    return sid.decompose(Z, Y, names=list("abcde"))


@pytest.mark.parametrize("correlated", [False, True])
def test_it_is_as_accurate_as_an_oracle(correlated):
    runs = [static_maps.accuracy(seed, 300, 6, correlated) for seed in range(20)]
    assert all(run["right dimension"] for run in runs)
    ours, oracle = (np.median([run[key] for run in runs]) for key in ("angle", "oracle's angle"))
    assert ours < 1.25 * oracle
    assert sum(run["95% bound holds"] for run in runs) >= 16


@pytest.mark.parametrize("shape", static_maps.SHAPES)
def test_it_finds_many_shapes(shape):
    run = static_maps.breadth(0, shape)
    assert run["right dimension"]
    assert run["angle"] < 2.5


@pytest.mark.parametrize("noise", static_maps.NOISES)
def test_a_linear_truth_stays_linear_and_a_slight_bend_is_seen(noise):
    assert sum(static_maps.honesty(seed, noise)["right dimension"] for seed in range(30)) >= 29
    if noise in ("Gaussian", "1% outliers"):
        assert (
            sum(static_maps.honesty(seed, noise, 0.05)["right dimension"] for seed in range(10))
            >= 9
        )


def test_the_parts_keep_their_conventions(found):
    assert (found.M.shape, found.V.shape, found.A.shape) == ((2, 5), (5, 3), (5,))
    np.testing.assert_allclose(np.linalg.norm(found.M, axis=1), 1)
    assert (found.M.max(axis=1) == abs(found.M).max(axis=1)).all()
    np.testing.assert_allclose(
        np.vstack([found.M, found.V.T]) @ found.V, np.eye(5, 3, -2), atol=1e-12
    )
    np.testing.assert_allclose(found(Z), Z @ found.A + found.f(Z @ found.M.T))
    slopes = [(found(found.z0 + h) - found(found.z0 - h)) / 2e-6 for h in 1e-6 * np.eye(5)]
    np.testing.assert_allclose(found.A, slopes, atol=1e-7)
    assert np.std(Y - found(Z)) < 0.11
    assert 0 < found.angle_bound(0.5) < found.angle_bound() < 3
    assert found.table["verdict"].tolist()[1:] == ["kept", "kept", "too little evidence"]


def test_the_summary_and_the_plots_show_the_result(found):
    assert f"{abs(found.M[0, 1]):.5g} b" in repr(found)
    evidence, directions, curves = found.plot()
    assert evidence.patches[1].get_height() == found.table["log evidence gained"][1]
    assert [label.get_text() for label in directions.get_xticklabels()] == list("abcde")
    rho1, f = curves.lines[0].get_data()
    np.testing.assert_allclose(
        f, found.f(np.column_stack([rho1, 0 * rho1 + found.M[1] @ found.z0]))
    )


@given(
    st.lists(st.floats(-9, 9), min_size=6, max_size=6),
    st.lists(st.floats(-1e9, 1e9), min_size=6, max_size=6),
    st.permutations(range(5)),
    st.sampled_from([-1, 1]),
)
def test_units_offsets_and_order_do_not_matter(found, exponents, shifts, order, sign):
    scale = 10 ** np.array(exponents) * [sign, 1, 1, 1, 1, 1]
    changed = (np.column_stack([Z, Y]) + shifts) * scale
    other = sid.decompose(changed[:, order], changed[:, 5])
    assert other.dimension == 2
    assert sid.subspace_angle(other.M * scale[order], found.M[:, order]) < 1e-3


def test_the_basis_is_the_sparse_one():
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(500, 5)) * [1, 1000, 1, 1, 0.01]
    rows = np.array([[1, 0.0005, 0, 0, 0], [0, 0, 0, 1, -50]])
    found = sid.decompose(Z, np.prod(Z @ rows.T, axis=1))
    assert max(sid.subspace_angle(*pair) for pair in zip(found.M, rows, strict=True)) < 0.01


def test_linear_and_irreducible_maps_are_ordinary_answers():
    linear = sid.decompose(Z, Z @ np.arange(5) + 7)
    assert (linear.M.shape, linear.V.shape, linear.angle_bound()) == ((0, 5), (5, 5), 0)
    np.testing.assert_allclose([*linear.A, linear(np.zeros(5))], [0, 1, 2, 3, 4, 7], atol=1e-9)
    assert len(linear.plot()) == 3
    assert sid.decompose(Z, np.ones(400)).dimension == 0
    full = sid.decompose(Z[:, :2], Z[:, 0] * Z[:, 1])
    np.testing.assert_array_equal(full.M, np.eye(2))
    assert "no reduction" in repr(full)
    assert sid.decompose(Z[:, 0], Z[:, 0] ** 2)(np.array([1.0, 2])) == pytest.approx([1, 4])


def test_a_given_dimension_is_kept_and_five_rows_do_not_fail():
    assert [sid.decompose(Z, Y, dimension=q).dimension for q in range(6)] == list(range(6))
    assert "few" in repr(sid.decompose(Z[:5, :2], Y[:5]))


def test_outliers_are_set_aside_and_counted():
    spoilt = sid.decompose(Z, Y + 1e4 * (np.arange(400) % 100 == 0))
    assert sid.subspace_angle(spoilt.M, M) < 2
    assert "Set aside 4 rows" in repr(spoilt)


def test_a_weak_direction_that_needs_every_row_is_found():
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(50_000, 4))
    found = sid.decompose(Z, 0.04 * Z[:, 1] ** 2 + rng.normal(size=len(Z)))
    assert sid.subspace_angle(found.M, [0, 1, 0, 0]) < 10


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((np.column_stack([Z, np.ones(400)]), Y), "z6 is constant"),
        ((np.column_stack([Z, 3 * Z[:, 1] + 1]), Y), "z2, z6 are linearly dependent"),
        ((Z[:6], Y[:6]), "too few rows"),
        ((Z.T, Y), "transpose"),
        ((Z, Y[1:]), "lengths"),
        ((Z, np.append(Y[1:], np.inf)), "infinite"),
        ((Z, np.append(Y[1:], np.nan)), "NaN at row 399"),
        ((Z, Y, 6), "dimension 6"),
        ((Z, Y, None, "magic"), "method"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        sid.decompose(*arguments)


def test_small_angles_are_exact():
    assert sid.subspace_angle([1, 0], [1, 1e-10]) == pytest.approx(np.degrees(1e-10))
    assert sid.subspace_angle(np.eye(3)[:2], [[1, 1, 0], [0, 0, 1]]) == pytest.approx(90)
