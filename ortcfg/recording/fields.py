"""Reading the JSON of recordings and results into named tuples, and refusing what does not fit."""

from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

_LARGEST_INTEGER = 2**63
_LARGEST_FLOAT = (
    1e10  # Every float is a time or another measurement, and only a cosine is negative.
)

_field_types = cache(get_type_hints)


class Damaged(Exception):
    """Says what is wrong. Whoever catches this knows the file."""


def read_as(kind: Any, value: Any, name: str) -> Any:
    """The value as this kind. Fields that a later release has added are passed over.

    Args:
        kind: A named tuple's class, or an annotation of one of its fields.
        value: JSON data.
        name: What to call the value in an error.
    """
    origin, parts = get_origin(kind), get_args(kind)
    if kind is Any:
        return value
    if origin is UnionType:
        return None if value is None and NoneType in parts else read_as(parts[0], value, name)
    if origin is list and isinstance(value, list):
        return [read_as(parts[0], item, name) for item in value]
    if origin is dict and isinstance(value, dict):
        return {key: read_as(parts[1], item, name) for key, item in value.items()}
    if hasattr(kind, "_fields") and isinstance(value, dict):
        return _read_record(kind, value, name)
    lowest = -1 if name == "lowest_cosine" else 0
    if kind is float and type(value) in (int, float) and lowest <= value < _LARGEST_FLOAT:
        return float(value)
    if kind is int and type(value) is int and abs(value) < _LARGEST_INTEGER:
        return value
    if kind in (str, bool) and type(value) is kind:
        return value
    raise Damaged(f"'{name}' has a wrong value")


def _read_record(kind: Any, data: dict[str, Any], name: str) -> Any:
    fields = {}
    for field, field_kind in _field_types(kind).items():
        if field in data:
            fields[field] = read_as(field_kind, data[field], field)
        elif field not in kind._field_defaults:
            raise Damaged(f"'{name}' lacks '{field}'")
    return kind(**fields)
