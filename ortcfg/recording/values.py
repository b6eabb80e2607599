"""The types, shapes and values of inputs, in whichever form a program gives them.

Nothing here runs the program's code: no method of its subclasses, and no `__array__` or `__str__`.
"""

import ctypes
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ortcfg.recording.layout import OTHER, SEQUENCE, Input

_NUMPY_NAMES = {"float": "float32", "double": "float64", "string": "str"}
# A package can add further types to NumPy, but an .npz file does not keep those.
_NUMBER_TYPES = frozenset(
    "bool float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64".split()
)
_PLAIN_TYPES = frozenset({bool, int, float, str, bytes, type(None), *np.sctypeDict.values()})


class Pointer(NamedTuple):
    """An input that is known by its address."""

    device: str
    shape: tuple[int, ...]
    address: int


def official_class(value: Any) -> Any:
    """The runtime's own class that this value has or inherits from, or None."""
    for cls in type(value).__mro__:
        if cls.__module__.startswith("onnxruntime."):
            return cls
    return None


def pointer_to(value: Any) -> Pointer | None:
    """Where the tensor of an `OrtValue` is, or None for any other value."""
    cls = official_class(value)
    if not hasattr(cls, "is_tensor") or not cls.is_tensor(value):
        return None
    shape = tuple(cls.shape(value))
    address = cls.data_ptr(value) if math.prod(shape) else 0
    return Pointer(cls.device_name(value).lower(), shape, address)


def shape_of(value: Any) -> tuple[int, ...] | None:
    """The shape of a tensor, or of a list as one, or None for a form that we leave alone."""
    if type(value) is np.ndarray or type(value) is Pointer:
        return value.shape
    if type(value) is list or type(value) is tuple:
        # The runtime takes a list for a tensor only if all its items have one shape.
        inner = shape_of(value[0]) if value else ()
        return None if inner is None else (len(value), *inner)
    if type(value) in _PLAIN_TYPES:
        return ()
    if issubclass(type(value), np.ndarray):
        return np.asarray(value).shape
    pointer = pointer_to(value)
    return pointer.shape if pointer else None


def describe_input(name: str, value: Any, declared: str) -> Input:
    """The input of this `name` and `value`. `declared` is the model's type, as "tensor(float)"."""
    declared, shape = declared.removeprefix("optional("), shape_of(value)
    if declared.startswith("tensor(") and shape is not None:
        element = declared.removeprefix("tensor(").rstrip(")")
        return Input(name, _NUMPY_NAMES.get(element, element), list(shape))
    if declared.startswith("seq(tensor(") and type(value) in (list, tuple):
        return Input(name, SEQUENCE, [len(value)])
    return Input(name, OTHER, [])


def size_class(inputs: Sequence[Input]) -> int:
    """Calls whose inputs differ in size by less than about a fifth are in the same class."""
    return round(4 * math.log2(element_count(inputs) + 1))


def element_count(inputs: Sequence[Input]) -> int:
    """How many elements these inputs have together."""
    return sum(math.prod(item.shape) for item in inputs)


def can_keep(described: Input) -> bool:
    """Whether a file can hold the values of an input of this type."""
    return described.type in _NUMBER_TYPES or described.type in ("str", SEQUENCE)


def as_arrays(described: Input, value: Any, is_official: bool) -> list[np.ndarray] | None:
    """The array of a tensor or the arrays of a sequence, or None if they cannot be had.

    Args:
        described: The input.
        value: What the program gave.
        is_official: Whether it gave that to the official API, and not to `ortcfg.Session`.
    """
    if not can_keep(described):
        return None
    if pointer := value if type(value) is Pointer else pointer_to(value):
        if pointer.device != "cpu" or described.type not in _NUMBER_TYPES:
            return None
        size = math.prod(pointer.shape) * np.dtype(described.type).itemsize
        memory = (ctypes.c_char * size).from_address(pointer.address)
        return [np.frombuffer(memoryview(memory), described.type).reshape(pointer.shape)]
    if not _is_plain(value):
        return None
    if described.type == SEQUENCE:
        arrays = [np.asarray(item) for item in value]
    elif issubclass(type(value), np.ndarray):
        arrays = [np.asarray(value)]
    else:
        arrays = [np.asarray(value, object if described.type == "str" else described.type)]
    kept = []
    for array in arrays:
        storable = _storable(array, is_official)
        if storable is None:
            return None
        kept.append(storable)
    return kept


def _is_plain(value: Any) -> bool:
    """Whether NumPy can read this without running any code of the program."""
    if type(value) is list or type(value) is tuple:
        return _PLAIN_TYPES.issuperset(map(type, value)) or all(map(_is_plain, value))
    if issubclass(type(value), np.ndarray):
        array = np.asarray(value)
        return array.dtype != object or _PLAIN_TYPES.issuperset(map(type, array.flat))
    return type(value) in _PLAIN_TYPES


def _storable(array: np.ndarray, is_official: bool) -> np.ndarray | None:
    """The array in a form that an .npz file keeps, and that the session reads as the same."""
    if array.dtype.kind in "SV":
        # The official API reads each item up to a NUL, so even the longest needs room for one.
        width = array.dtype.itemsize
        return (
            np.ascontiguousarray(array)
            .view(f"S{width}")
            .astype(f"S{width + 1}")
            .reshape(array.shape)
        )
    if array.dtype.kind in "OUT":
        texts = [_text(item, is_official) for item in array.flat]
        if any("\0" in text for text in texts):  # NumPy's own strings lose it at their end.
            return None
        return np.array(texts, object).reshape(array.shape)
    if is_official and not array.dtype.isnative:  # It takes the bytes as they are.
        return array.view(array.dtype.newbyteorder("="))
    return array


def _text(item: object, is_official: bool) -> str:
    if not isinstance(item, bytes):
        return str(item)
    # The official API makes text of any object, and so reads b"a" as four characters.
    return repr(bytes(item)) if is_official else item.decode()
