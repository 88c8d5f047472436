"""The paper command: what it reproduces, read back from its text and its figures."""

import contextlib
import io
import re

import numpy as np
import pytest

import sysid_subspace as sid
from sysid_subspace.cli import main
from sysid_subspace.paper import figures

R_LESS_Y = [[1, -1]]
TWO_TAPS = [[0.9184, 0.3674, 0, 0], [0, 0, 0.9184, 0.3674]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("figures")


@pytest.fixture(scope="module")
def output(folder):
    with contextlib.redirect_stdout(io.StringIO()) as text:
        assert main(["paper", "--seeds", "1", "--figures", str(folder)]) == 0
    return text.getvalue()


def table(output, title):
    """The cells of each line of the first table under a title, without its header."""
    lines = re.search(r"(^  .*\n)+", output[output.index(title) :], re.M)[0].splitlines()
    return [line.strip() for line in lines[1:]]


@pytest.mark.parametrize(
    ("title", "printed", "truth", "degrees"),
    [
        ("Example (i),", [[0.697, -0.717]], R_LESS_Y, (3.5, 2)),
        (
            "Example (ii),",
            [[0.9292, 0.3694, -0.0008, 0.0018], [-0.0015, 0.0040, 0.9282, 0.3719]],
            TWO_TAPS,
            (0.1, 0.01),
        ),
        ("the whole region", [[0.756, -0.655]], R_LESS_Y, (2, 2)),
        ("near the origin", [[0.708, -0.703]], R_LESS_Y, (1, 0.3)),
    ],
)
def test_both_methods_find_each_M_and_its_dimension(output, title, printed, truth, degrees):
    lines, (q, p) = table(output, title), np.shape(printed)
    numbers = [re.findall(r"-?\d+\.?\d*(?:e-\d+)?", line) for line in lines]
    paper, *ours = np.array([row[:p] for row in numbers], dtype=float).reshape(3, q, p)
    np.testing.assert_array_equal(paper, printed)
    for first, M, limit in zip((q, 2 * q), ours, degrees, strict=True):
        angle = sid.subspace_angle(M, truth)
        assert angle < limit
        assert float(numbers[first][p]) == pytest.approx(angle, abs=0.02)
        assert lines[first].endswith(f"{q} (1 of 1 draw)")


def test_table_1_has_the_papers_verdicts_and_the_lower_numbers_that_it_explains(output):
    cells = [line.split() for line in table(output, "Table 1")]
    assert [row[4] for row in cells] == ["accepted", "accepted", "rejected", "rejected"]
    numbers = np.array([row[2:4] for row in cells], dtype=float)
    np.testing.assert_array_equal(numbers[::2], [[99.92, 360], [5963.46, 684]])
    np.testing.assert_allclose(numbers[1::2], [[26.1, 72], [577, 74]], rtol=0.1)


def test_the_bend_is_detected_once_it_is_large(output):
    cells = [line.split() for line in table(output, "Figure 3")]
    detected = {row[0]: row[3] == "1" for row in cells}
    assert [detected[a] for a in ("0", "0.1", "2", "4")] == [False, False, True, True]
    assert all((float(row[1]) < 0.01) == detected[row[0]] for row in cells)


def test_the_figures_are_written(output, folder):
    assert str(folder) in output
    assert len(list(folder.glob("figure-?.png"))) == 3


def test_figure_2_accepts_one_direction_at_each_point():
    statistics, _ = figures.figure_2()
    values = np.array([line.get_ydata() for line in statistics.lines])
    assert values.shape == (50, 3)
    assert values[:, 1].max() < 6.63  # the paper's thresholds
    assert (values[:, 0] > 9.21).sum() > 15


def test_figure_3_has_one_colour_scale_and_a_rising_bend():
    axes = figures.figure_3()
    assert [ax.get_title().partition(":")[0] for ax in axes] == ["a = 0.1", "a = 1", "a = 4"]
    fields = [ax.collections[0] for ax in axes]
    assert len({field.get_clim() for field in fields}) == 1
    slight, small, large = (np.median(abs(field.get_array().data)) for field in fields)
    assert slight < small < large / 3
