from dataclasses import replace

import numpy as np
import paper_examples
import pytest

import sysid_subspace as sid


@pytest.mark.parametrize(("a", "alarms"), [(0, 0), (2, 5), (4, 5)])
def test_the_verdict_tells_the_tanh_plant_from_its_sine_variant(a, alarms):
    assert sum(paper_examples.uniformity(seed, a)["alarm"] for seed in range(5)) == alarms


def test_local_estimates_agree_with_the_truth_and_are_drawn():
    plant = sid.plants.tanh_feedback()
    check = sid.pointwise(paper_examples.feedback_rows(plant, 0, 500, 0.01))
    assert (check.statistics.shape, check.directions.shape) == ((50, 3), (50, 1, 2))
    assert np.median([sid.subspace_angle(M, plant.M) for M in check.directions]) < 5
    assert np.median(check.statistics[:, 0]) > check.thresholds[0]
    assert np.median(check.statistics[:, 1]) < check.thresholds[1]
    statistics, directions = check.plot_statistics(), check.plot_directions()
    np.testing.assert_array_equal(statistics.lines[0].get_ydata(), check.statistics[0])
    assert len(directions.collections[0].get_segments()) == 50


@pytest.mark.parametrize(("a", "uniform"), [(0, True), (4, False)])
def test_the_text_and_the_plot_follow_the_verdict_whatever_the_local_statistics(a, uniform):
    rows = paper_examples.feedback_rows(sid.plants.sine_feedback(a), 0, 400, 0.01)
    check = sid.pointwise(rows, decomposition=sid.decompose(rows, dimension=1))
    assert check.uniform == uniform
    assert check.p_value == min(check.p_values.values())
    assert repr(replace(check, statistics=check.statistics + 1000)) == repr(check)
    assert ("no pattern" in repr(check)) == uniform
    tests, directions = check.plot()
    assert tests.get_title() == ("One M fits" if uniform else "One M does not fit")
    level = tests.lines[0].get_xdata()[0]
    assert all(bar.get_x() + bar.get_width() >= level for bar in tests.patches) == uniform
    assert (directions.collections[0].get_array() is None) == uniform


@pytest.mark.parametrize(("dimension", "text"), [(0, "does not fit"), (2, "by construction")])
def test_no_direction_and_no_reduction_are_told_and_drawn(dimension, text):
    rows = paper_examples.feedback_rows(sid.plants.tanh_feedback(), 0, 200, 0.01)
    check = sid.pointwise(rows, sid.decompose(rows, dimension=dimension), points=rows.Z[:3])
    assert text in repr(check)
    tests, _ = check.plot()
    tests.figure.canvas.draw()
    assert len(tests.patches) == len(check.p_values)


def test_without_a_decomposition_a_bend_is_still_reported():
    rows = paper_examples.feedback_rows(sid.plants.sine_feedback(4), 0, 1000, 0.01)
    assert "does not fit" in repr(sid.pointwise(rows))


@pytest.mark.parametrize(("bend", "noise"), [(0, 0.1), (0.1, 0.1), (0, 0)])
def test_long_and_wide_records(bend, noise):
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(20_000, 10))
    y = np.sin(Z[:, 0] + bend * Z[:, 1:].mean(axis=1) ** 2 * 9) + noise * rng.normal(size=len(Z))
    check = sid.pointwise(Z, y, sid.decompose(Z, y, dimension=1), Z[:5])
    assert check.uniform == (bend == 0)
    np.testing.assert_allclose(check.plot_directions().lines[0].get_ydata(), check.angles)
