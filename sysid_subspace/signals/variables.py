"""Nested variables, as in MAT, NPZ and HDF5 files, as a table."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from . import units
from .tables import MAX_COLUMNS, Column, Table

# The field of a struct that holds a signal, and the fields that may hold its name and its unit.
_LABELLED = {
    "Data": (("Name",), "Unit"),  # dSPACE
    "values": (("label", "title"), "unit"),  # Simulink
    "InputData": (("InputName",), "InputUnit"),  # iddata
    "OutputData": (("OutputName",), "OutputUnit"),
}
_HANDLE = 0xDD000000  # the first number of what MATLAB stores in the place of an object
_OBJECT_CURE = "save its fields as plain arrays or a struct, such as x.Time and x.Data"


def table_of(variables: dict[str, Any], classes: dict[str, str] | None = None) -> Table:
    """A vector is a column, a matrix is several along its longer side, and a number a setting.

    ``classes`` gives the class of each variable that is known to be a MATLAB object.
    """
    found = _Contents(objects=dict(classes or {}))
    found.add(variables, "", "")
    notes = []
    if found.objects:
        listed = ", ".join(f"{name} ({kind})" for name, kind in found.objects.items())
        notes.append(f"MATLAB objects are not read: {listed}. To use one, {_OBJECT_CURE}")
    if not found.columns:
        raise ValueError(". ".join(["it holds no numeric vectors", *notes]))
    return Table(found.columns, found.settings, notes)


@dataclass
class _Contents:
    objects: dict[str, str]
    columns: list[Column] = field(default_factory=list)
    settings: dict[str, float] = field(default_factory=dict)

    def add(self, value: Any, path: str, time_unit: str) -> None:
        if isinstance(value, np.ndarray) and value.dtype.names:
            value = {name: value[name] for name in value.dtype.names}
        if path in self.objects:
            return
        if isinstance(value, dict):
            self._add_struct(value, path, as_text(value.get("TimeUnit")) or time_unit)
        elif isinstance(value, list) and not all(np.isscalar(inner) for inner in value):
            for index, inner in enumerate(value):
                self.add(inner, f"{path}[{index}]", time_unit)
        elif (array := np.squeeze(value)).dtype.kind in "fiubmM" and array.size:
            self._add_array(array, path, time_unit)

    def _add_array(self, array: Any, path: str, time_unit: str) -> None:
        if array.dtype == np.uint32 and array.flat[0] == _HANDLE:
            self.objects[path] = "a timeseries, a table or the like"
        elif array.size == 1 and array.dtype.kind in "fiu":
            unit = f" ({time_unit})" if time_unit and units.names_period(path) else ""
            self.settings[path + unit] = float(array.item())
        elif array.ndim == 1:
            levels = path.split(".")
            tails = [mark.join(levels[i:]) for mark in "./" for i in range(len(levels))]
            unit = time_unit if units.names_time(path) else ""
            aliases = (*dict.fromkeys(tails), "/" + "/".join(levels))
            self.columns.append(Column(path, _cells(array), unit, aliases, path=path))
        elif array.ndim == 2 and min(array.shape) <= MAX_COLUMNS:
            signals = array if array.shape[0] < array.shape[1] else array.T
            leaf = path.rpartition(".")[2]
            self.columns += [
                Column(
                    f"{path}[{i}]",
                    _cells(row),
                    aliases=(f"{leaf}[{i}]",),
                    groups=(path, leaf),
                    path=path,
                )
                for i, row in enumerate(signals)
            ]

    def _add_struct(self, struct: dict[str, Any], path: str, time_unit: str) -> None:
        if "MCOS" in (
            as_text(struct.get("s1")),
            as_text(struct.get("_TypeSystem")),
        ):  # scipy's forms
            kind = as_text(struct.get("s2", struct.get("_Class")))
            self.objects[as_text(struct.get("s0")) or path] = kind
            return
        start = len(self.columns)
        for name, inner in struct.items():
            if not name.startswith("__"):
                first, inner_path = len(self.columns), f"{path}.{name}".lstrip(".")
                self.add(inner, inner_path, time_unit)
                if name in _LABELLED:
                    self.columns[first:] = _labelled(self.columns[first:], struct, name, inner_path)
        if all(isinstance(struct.get(axis), dict) and "Data" in struct[axis] for axis in "XY"):
            self.columns[start:] = _on_rasters(self.columns[start:], struct, path)


def _cells(array: Any) -> Any:
    return pd.Series(array.astype(array.dtype.newbyteorder("="), copy=False))


def as_text(value: Any) -> str:
    """The string that a field holds, however it is wrapped, or else an empty one."""
    if isinstance(value, list | np.ndarray):
        single = np.size(value) == 1 if isinstance(value, np.ndarray) else len(value) == 1
        value = np.ravel(np.asarray(value, dtype=object))[:1].tolist() if single else []
        value = value[0] if value else None
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return value.strip() if isinstance(value, str) else ""


def _entry(struct: dict[str, Any], name: str, index: int) -> Any:
    """A field of one element of a struct array, whose fields come as lists."""
    value: Any = struct.get(name)
    if isinstance(value, list) or np.ndim(value) == 1:
        return value[index] if index < len(value) else None
    return value


def _index(column: Column, path: str) -> int:
    """Which element of the variable at ``path`` a column is, or is part of."""
    match = re.match(r"\[(\d+)\]", (column.name or "")[len(path) :])
    return int(match[1]) if match else 0


def _labelled(columns: list[Column], struct: dict[str, Any], name: str, path: str) -> list[Column]:
    """The columns under the names that their struct gives them. Their paths still find them."""
    label_fields, unit_field = _LABELLED[name]
    indices = [_index(column, path) for column in columns]
    labels = [
        next(filter(None, (as_text(_entry(struct, one, i)) for one in label_fields)), "")
        for i in indices
    ]
    result = []
    for column, index, label in zip(columns, indices, labels, strict=True):
        column = replace(column, unit=as_text(_entry(struct, unit_field, index)))
        if label:
            # dSPACE names a signal after its port, such as In1, and its block in the path.
            place = f"{as_text(_entry(struct, 'Path', index))}/{label}".replace('"', "").strip("/")
            levels = place.split("/")
            tails = ["/".join(levels[i:]) for i in range(len(levels))]
            aliases = (
                column.name or "",
                *column.aliases,
                *tails,
                *levels[-2:-1],
                label.strip("<>"),
            )
            groups = column.groups
            if labels.count(label) > 1 and groups:  # one label for a whole matrix
                label, groups = label + (column.name or "")[len(column.path) :], (label, *groups)
            elif labels.count(label) > 1:
                label = place
            column = replace(column, name=label, aliases=aliases, groups=groups)
        result.append(column)
    return result


def _on_rasters(columns: list[Column], struct: dict[str, Any], path: str) -> list[Column]:
    """dSPACE keeps the times in X, one vector for each raster, and the signals in Y."""
    times_path, signals_path = (f"{path}.{axis}.Data".lstrip(".") for axis in "XY")

    def element(column: Column, of: str) -> int:
        return _index(replace(column, name=column.path), of)

    times = {element(c, times_path): c for c in columns if c.path.startswith(times_path)}
    result = []
    for column in columns:
        if column.path.startswith(signals_path):
            index = element(column, signals_path)
            raster = as_text(_entry(struct["Y"], "Raster", index))
            fitting = [i for i, time in times.items() if len(time.cells) == len(column.cells)]
            named = [i for i in fitting if as_text(_entry(struct["X"], "Raster", i)) == raster]
            if fitting:
                column = replace(column, timer=times[(named or fitting)[0]])
        result.append(column)
    return result
