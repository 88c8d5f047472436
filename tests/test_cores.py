"""Work that is shared among threads."""

import pytest

from sysid_subspace import _cores


@pytest.fixture(autouse=True)
def three_workers(monkeypatch):
    monkeypatch.setattr(_cores, "cores", lambda: 3)
    with _cores.workers():
        yield


def test_nested_work_keeps_its_order_and_gives_the_cores_back():
    def row(first):
        return _cores.in_parallel(lambda second: 10 * first + second, range(10))

    rows = _cores.in_parallel(row, range(10))
    assert [number for own in rows for number in own] == list(range(100))
    assert _cores.free_workers() == 3


def test_an_error_in_any_item_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        _cores.in_parallel(lambda number: 1 / (number - 7), range(20))
