"""The run path's Python half: unusual inputs, and the wording of its errors.

C takes an ordinary array as it is. It hands anything else to `prepare`, and gets back an array,
a list (a sequence), a pair of arrays (a map), the address of a ready value, or None (left out).
"""

from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import numpy as np

from ortcfg.core.empty_sequence import new_empty_sequence
from ortcfg.errors import InputError, did_you_mean
from ortcfg.model.description import ELEMENT_TYPES, Description, numpy_name, split_type

_MAX_RANK = 64
# What Python values, by NumPy's letter for their kind, each kind of tensor takes without loss.
_TAKES = {"b": "b", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc"}


class _Misfit(Exception):
    pass


class Signature:
    def __init__(self, description: Description) -> None:
        nodes = [*description.inputs, *description.overridable_initializers]
        self._types = {node.name: node.type for node in nodes}
        self._required = [n.name for n in description.inputs if not n.type.startswith("optional")]
        self.outputs = tuple((node.name, 0, False) for node in description.outputs)

    @property
    def inputs(self) -> tuple[tuple[str, int, bool], ...]:
        """For C: each input's name, its element type if it is a tensor, and if it is needed."""
        numbers = {f"tensor({name})": number for number, name in enumerate(ELEMENT_TYPES)}
        required = set(self._required)
        return tuple((n, numbers.get(type_, 0), n in required) for n, type_ in self._types.items())

    def prepare(self, name: str, value: Any) -> Any:
        if value is None:
            return None
        try:
            return _convert(value, self._types[name])
        except _Misfit as misfit:
            raise InputError(
                f"The input '{name}' is a {self._types[name]}, but {misfit}."
            ) from None

    def as_dict(self, feed: Any) -> dict[str, Any]:
        if not isinstance(feed, Mapping):
            raise InputError(
                f"The inputs must map names to values, not be a {type(feed).__name__}."
            )
        return dict(feed)

    def reject_input(self, name: Any) -> NoReturn:
        raise _unknown("input", name, list(self._types))

    def reject_output(self, name: Any) -> NoReturn:
        raise _unknown("output", name, [known for known, _, _ in self.outputs])

    def reject_output_names(self, names: Any) -> NoReturn:
        raise InputError(f"The output names must be a list or None, not {names!r:.80}.")

    def reject_missing(self, feed: dict[str, Any]) -> NoReturn:
        missing = ", ".join(repr(name) for name in self._required if feed.get(name) is None)
        raise InputError(f"Missing input: {missing}. The model needs {self._required}.")

    def reject_output_type(self, name: str) -> NoReturn:
        raise InputError(f"The output '{name}' has a type that NumPy cannot hold.")


def _unknown(role: str, name: Any, known: list[str]) -> InputError:
    hint = did_you_mean(str(name), known) or f"It has {known}."
    return InputError(f"The model has no {role} {name!r}. {hint}")


def _convert(value: Any, type_: str) -> Any:
    container, inner = split_type(type_)
    if container == "optional":
        return _convert(value, inner)
    if container == "tensor":
        return _tensor(value, inner)
    if container == "seq" and isinstance(value, list | tuple):
        if not value and inner.startswith("tensor"):
            return new_empty_sequence(split_type(inner)[1])
        return [_convert(item, inner) for item in value]
    if container == "map" and isinstance(value, list) and len(value) == 1:
        return _convert(value[0], type_)  # as the official API allows
    if container == "map" and isinstance(value, Mapping):
        key_type, _, value_type = inner.partition(",")
        return _tensor(list(value), key_type), _convert(list(value.values()), value_type)
    raise _Misfit(f"it was given a {type(value).__name__}")


def _tensor(value: Any, element: str) -> np.ndarray:
    if (name := numpy_name(element)) is None:
        raise _Misfit("NumPy has no such type")
    if type(value).__name__ == "OrtValue":
        value = value.numpy()
    if element == "string":
        return _strings(value)
    dtype = np.dtype(name)
    for array in _arrays_in(value):
        if array.dtype.newbyteorder("=") != dtype:
            raise _Misfit(f"it was given an array of {array.dtype}. Cast it with .astype('{name}')")
    if not hasattr(value, "__array__"):
        value = _numbers(value, dtype)
    return np.require(value, dtype, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"])


def _arrays_in(value: Any, depth: int = 0) -> Iterator[np.ndarray]:
    if isinstance(value, list | tuple):
        if depth < _MAX_RANK and value and not np.isscalar(value[0]):
            for item in value:
                yield from _arrays_in(item, depth + 1)
    elif hasattr(value, "__array__"):
        yield np.asarray(value)


def _numbers(value: Any, dtype: np.dtype) -> np.ndarray:
    try:
        found = np.array(value)
        # A list that mixes small integers with ones past int64 comes out as floats.
        whole = dtype == np.uint64 and all(type(x) is int for x in np.array(value, object).flat)
        if found.size and found.dtype.kind not in _TAKES[dtype.kind] and not whole:
            raise _Misfit(f"it was given {found.dtype} values")
        with np.errstate(over="raise"):
            return np.array(value if whole else found.tolist(), dtype)
    except (OverflowError, FloatingPointError):
        raise _Misfit(f"a value does not fit {dtype}") from None
    except ValueError:
        raise _Misfit("it was given rows of different lengths") from None


def _strings(value: Any) -> np.ndarray:
    """An array of objects that are all bytes."""
    items = np.asarray(value, dtype=object)
    encoded = np.empty(items.size, object)
    for index, item in enumerate(items.flat):
        if not isinstance(item, str | bytes):
            raise _Misfit(f"it was given a {type(item).__name__}")
        try:
            encoded[index] = (
                item.encode("utf-8", "surrogateescape") if isinstance(item, str) else item
            )
        except UnicodeEncodeError:
            raise _Misfit("a text holds half of a surrogate pair") from None
    return encoded.reshape(items.shape)
