"""A model as one versioned JSON file, in the format that ``schema.py`` lays down."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args, get_type_hints

import msgspec
import numpy as np

from .._runtime import MODEL_FILE, PathLike, replacing
from . import schema
from .migration import from_format_1

FORMAT, VERSION = "sysid-subspace model", 2
MAX_BYTES = 100_000_000


def write_model(model: Any, path: PathLike, force: bool) -> None:
    fields = msgspec.to_builtins(_saved(model), enc_hook=_encode)
    head = {"format": FORMAT, "version": VERSION, "family": model.family}
    text = json.dumps(head | {"checksum": _checksum(fields), "model": fields}, allow_nan=False)
    with replacing(path, None if force else MODEL_FILE) as temporary:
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
        if version not in (1, VERSION) or document["checksum"] != _checksum(document["model"]):
            raise ValueError("its version or checksum does not match its contents")
        fields = document["model"]
        if version == 1:
            fields = from_format_1(fields, document["family"])
        if fields["family"] != document["family"]:
            raise ValueError("its family does not match its contents")
        return _restored(msgspec.convert(fields, schema.AnyModel, dec_hook=_decode), families)
    except (LookupError, TypeError, ValueError, msgspec.ValidationError) as error:
        raise ValueError(f"{path} is damaged: {error!r}") from None


def _saved(value: Any) -> Any:
    """A model, or a part of one, as the schema's class of the same name."""
    if isinstance(value, tuple):
        return tuple(map(_saved, value))
    if not dataclasses.is_dataclass(value):
        return value
    kind = getattr(schema, type(value).__name__)
    fields = {name: _saved(getattr(value, name)) for name in kind.__struct_fields__}
    if "trials" in fields:
        fields["trials"] = [schema.Column(*column) for column in fields["trials"].items()]
    return kind(**fields)


def _restored(saved: Any, families: Mapping[str, type], kind: Any = None) -> Any:
    """The inverse of :func:`_saved`. ``kind`` is the type that the value's owner declares."""
    if isinstance(saved, tuple):
        return tuple(_restored(item, families, kind) for item in saved)
    if not isinstance(saved, msgspec.Struct):
        return saved
    if isinstance(saved, schema.Model):
        kind = families[str(saved.__struct_config__.tag)]
    kind = next(iter(get_args(kind)), kind)  # of "kind | None", or of a tuple's items
    kinds = get_type_hints(kind)
    fields = msgspec.structs.asdict(saved)
    fields = {name: _restored(value, families, kinds[name]) for name, value in fields.items()}
    if "trials" in fields:
        fields["trials"] = {column.label: column.cells for column in fields["trials"]}
    if "lags" in fields:
        fields["lags"] = {
            name: fields["lags"][name] for name in fields["outputs"] + fields["inputs"]
        }
    return kind(**fields)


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
