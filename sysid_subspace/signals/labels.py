"""Signal names as python-control takes them."""

from collections.abc import Sequence
from typing import Any


def labels(dt: float, **groups: Sequence[str]) -> dict[str, Any]:
    """Keywords for a python-control system, whose names may hold no dot and start with no minus."""
    result: dict[str, Any] = {"dt": dt if dt is True else float(dt)}
    for group, names in groups.items():
        result[group] = []
        for name in names:
            name = name.replace(".", "_").lstrip("-") or "_"
            while name in result[group]:
                name += "_"
            result[group].append(name)
    return result
