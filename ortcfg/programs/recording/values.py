"""The types, shapes and values of inputs, in whichever form a program gives them."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ortcfg.programs.recording.layout import OTHER, SEQUENCE, Input

_NUMPY_NAMES = {"float": "float32", "double": "float64", "string": "str"}


class Pointer(NamedTuple):
    """An input that was bound by its address."""

    device: str
    shape: tuple[int, ...]
    address: int


def shape_of(value: Any) -> tuple[int, ...]:
    """A tensor's shape, the length of a sequence, and nothing for any other value."""
    if isinstance(value, np.ndarray | np.generic | Pointer):
        return value.shape
    if _is_sequence(value):
        return (len(value),)
    if isinstance(value, list | tuple):
        return np.shape(value)
    if _is_ort_tensor(value):
        return tuple(value.shape())
    return ()


def describe_input(name: str, value: Any, declared: str) -> Input:
    """The input of this `name` and `value`. `declared` is the model's type, as "tensor(float)"."""
    declared = declared.removeprefix("optional(")
    if declared.startswith("tensor(") and value is not None:
        element = declared.removeprefix("tensor(").rstrip(")")
        return Input(name, _NUMPY_NAMES.get(element, element), list(shape_of(value)))
    return Input(name, SEQUENCE if _is_sequence(value) else OTHER, list(shape_of(value)))


def size_class(inputs: Sequence[Input]) -> int:
    """Calls whose inputs differ in size by less than about a fifth are in the same class."""
    return round(4 * math.log2(element_count(inputs) + 1))


def element_count(inputs: Sequence[Input]) -> int:
    """How many elements these inputs have together."""
    return sum(math.prod(item.shape) for item in inputs)


def as_arrays(described: Input, value: Any) -> list[np.ndarray] | None:
    """The array of a tensor or the arrays of a sequence, or None if they cannot be had."""
    if described.type == SEQUENCE:
        return list(value)
    if described.type == OTHER or described.type not in np.sctypeDict:
        return None
    if isinstance(value, Pointer):
        if value.device != "cpu" or described.type == "str":
            return None
        size = math.prod(value.shape) * np.dtype(described.type).itemsize
        memory = (ctypes.c_char * size).from_address(value.address)
        return [np.frombuffer(memoryview(memory), described.type).reshape(value.shape)]
    if _is_ort_tensor(value):
        return [value.numpy()] if value.device_name().lower() == "cpu" else None
    return [np.asarray(value, object if described.type == "str" else described.type)]


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], np.ndarray)


def _is_ort_tensor(value: Any) -> bool:
    return hasattr(value, "is_tensor") and value.is_tensor()
