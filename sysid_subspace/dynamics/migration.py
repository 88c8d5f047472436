"""Older formats of a saved model, brought to the present one as plain JSON values."""

from typing import Any

Fields = dict[str, Any]


def from_format_1(fields: Fields, family: str) -> Fields:
    """Format 1 held tables as objects, no noise model but a NARX gain, and no covariance."""
    outputs = fields["outputs"]
    new: Fields = fields | {"family": family, "expected_error": None, "uncertainty": None}
    signals = _array([0, len(fields["inputs"]) + len(outputs)], [])
    new["coverage"] = fields["coverage"] | {"signals": signals}
    new |= {"stopped": "not recorded", "criterion": fields.get("criterion", "free run")}
    new["linear"] = fields["linear"] and from_format_1(fields["linear"], family)
    states = fields["coverage"]["points"]["shape"][1] - len(fields["inputs"])
    gain = [[0.0] * len(outputs) for _ in range(states)]
    if family == "narx":
        found = fields["decomposition"]
        new["decomposition"] = found | {"trials": _columns(found["trials"])}
        # The gain was (outputs, depth): on each output's own latest lags, which lead the states.
        depth, values, state = fields["gain"]["shape"][1], fields["gain"]["values"], 0
        del new["gain"]
        for output, name in enumerate(outputs):
            for lag in range(max(fields["lags"][name], default=0)):
                gain[state][output] = values[output * depth + lag] if lag < depth else 0.0
                state += 1
    else:
        new["trials"] = _columns(fields["trials"])
    new["noise_model"] = {
        "gain": _array([states, len(outputs)], [entry for row in gain for entry in row]),
        "arma": _array([2, len(outputs), 0], []),
    }
    return new


def _array(shape: list[int], values: list[float]) -> Fields:
    return {"type": "float", "shape": shape, "values": values}


def _columns(table: Fields) -> list[Fields]:
    """In the order in which they were written, whatever has become of the order of the keys."""
    order = ["dimension", "form", "held-out free-run", "held-out one-step", "%", "held-out t", ""]

    def place(label: str) -> int:
        return next(index for index, start in enumerate(order) if label.startswith(start))

    return [{"label": label, "cells": table[label]} for label in sorted(table, key=place)]
