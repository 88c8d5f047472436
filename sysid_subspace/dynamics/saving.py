"""A model as one versioned JSON file.

The file holds the fields of the model's dataclass by name. Renaming one, there or in anything that
a model holds, therefore needs a new ``VERSION`` and a migration in :func:`read_model`.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from .._runtime import PathLike, replacing

FORMAT, VERSION = "sysid-subspace model", 1
MAX_BYTES = 100_000_000


def write_model(model: Any, path: PathLike) -> None:
    fields = msgspec.to_builtins(model, enc_hook=_encode)
    head = {"format": FORMAT, "version": VERSION, "family": model.family}
    text = json.dumps(head | {"checksum": _checksum(fields), "model": fields}, allow_nan=False)
    with replacing(path) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")


def read_model(path: PathLike, families: Mapping[str, type]) -> Any:
    if Path(path).stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is no saved model: it is larger than {MAX_BYTES:,} bytes")
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged, or no saved model: not JSON ({error})") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path} is no saved model: it does not declare the format {FORMAT!r}")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{path} was saved by a newer release (format version {version}; this one reads up "
            f"to {VERSION}): upgrade sysid-subspace"
        )
    try:
        if version != VERSION or document["checksum"] != _checksum(document["model"]):
            raise ValueError("its version or checksum does not match its contents")
        return msgspec.convert(document["model"], families[document["family"]], dec_hook=_decode)
    except (KeyError, TypeError, ValueError, msgspec.ValidationError) as error:
        raise ValueError(f"{path} is damaged: {error!r}") from None


def _checksum(fields: Any) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


def _encode(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    kind = "int" if value.dtype.kind in "iu" else "float"
    return {"type": kind, "shape": value.shape, "values": value.ravel().tolist()}


def _decode(_: type, value: Any) -> Any:
    kind = {"int": np.int64, "float": np.float64}[value["type"]]
    return np.array(value["values"], dtype=kind).reshape(value["shape"])
