"""Converting an input that the C run path cannot take as it is.

Python's own values (numbers, and lists of numbers or of rows) have no fixed type, so they are
converted wherever nothing is lost beyond ordinary float rounding. An array has a type, and as in
the official API it must be the model's.
"""

from collections.abc import Mapping
from functools import cache
from numbers import Number
from typing import Any

import numpy as np

from ortcfg.backends.capi import _run
from ortcfg.backends.capi.empty_sequence import new_empty_sequence
from ortcfg.model.description import numpy_name, split_type
from ortcfg.support.forking import holding_off_forks

NEEDS_ML_DTYPES = "NumPy has that type only through ml_dtypes. Run: pip install ml_dtypes"
USE_IO_BINDING = "For I/O binding and device tensors, use ortcfg.InferenceSession"

_DLPACK_HOST_DEVICES = (1, 3, 11)  # the CPU, and host memory that CUDA or ROCm has pinned


class Unfit(Exception):
    """A value does not fit its input. The message ends a sentence that the catcher begins."""


@cache
def load_bfloat16() -> np.dtype | None:
    """The dtype, if `ml_dtypes` is installed. From then on, the C run path knows it too."""
    try:
        with holding_off_forks():
            import ml_dtypes  # Imported late: few models need it, and it is optional.
    except ImportError:
        return None
    dtype: np.dtype = np.dtype(ml_dtypes.bfloat16)
    _run.set_bfloat16_type(dtype.num)
    return dtype


def dtype_of(element: str) -> np.dtype:
    if element == "bfloat16":
        dtype = load_bfloat16()
        if dtype is None:
            raise Unfit(NEEDS_ML_DTYPES)
        return dtype
    name = numpy_name(element)
    if name is None:
        raise Unfit("NumPy has no such type")
    return np.dtype(name)


def convert(value: Any, type_: str) -> Any:
    """What C makes a value of this type from.

    That is an array for a tensor, a list for a sequence, a pair of arrays (the keys and the
    values) for a map, or the address of a ready `OrtValue`.
    """
    container, inner = split_type(type_)
    if container == "optional":
        return convert(value, inner)
    if container == "tensor":
        return _tensor(value, inner)
    if container == "seq" and isinstance(value, list | tuple):
        if not value and inner.startswith("tensor"):
            _, element = split_type(inner)
            return new_empty_sequence(element)
        return [convert(item, inner) for item in value]
    if container == "map" and isinstance(value, list) and len(value) == 1:
        return convert(value[0], type_)  # The official API takes a map in a list, too.
    if container == "map" and isinstance(value, Mapping):
        key_type, _, value_type = inner.partition(",")
        return _tensor(list(value), key_type), convert(list(value.values()), value_type)
    raise Unfit(f"it was given a {type(value).__name__}")


def is_official_value(value: Any) -> bool:
    return type(value).__name__ == "OrtValue"  # By name, so that onnxruntime is not imported.


def is_on_a_device(value: Any) -> bool:
    if is_official_value(value):
        return bool(value.device_name().lower() != "cpu")
    if hasattr(value, "__cuda_array_interface__"):
        return True
    if hasattr(value, "__dlpack_device__"):
        device_type, _ = value.__dlpack_device__()
        return device_type not in _DLPACK_HOST_DEVICES
    return False


def _tensor(value: Any, element: str) -> np.ndarray:
    dtype = dtype_of(element)
    if is_official_value(value) and not is_on_a_device(value):
        value = value.numpy()
    try:
        if element == "string":
            return _strings(value)
        if hasattr(value, "__array__") and not isinstance(value, np.generic):
            array = np.asarray(value)
            if array.dtype.newbyteorder("=") != dtype:
                given = f"it was given an array of {array.dtype}"
                raise Unfit(f"{given}. Cast it with .astype('{dtype}')")
        else:
            array = _numbers(value, dtype)
    except (Unfit, TypeError, RuntimeError):
        # This is asked last because some device arrays, such as JAX's, do convert.
        if is_on_a_device(value):
            raise Unfit(f"it was given a tensor on a device. {USE_IO_BINDING}") from None
        raise
    return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"])


def _numbers(value: Any, dtype: np.dtype) -> np.ndarray:
    try:
        found = np.array(value)
    except ValueError:
        raise Unfit("it was given rows of different lengths") from None
    if found.dtype == dtype or found.size == 0:
        return found.astype(dtype, copy=False)
    if found.dtype.name == "bfloat16":
        found = found.astype(np.float32)
    if found.dtype == object:
        _require_numbers(found)
    elif found.dtype.kind not in "biuf" and not (found.dtype.kind == dtype.kind == "c"):
        raise Unfit(f"it was given {found.dtype} values")
    try:
        if dtype.kind in "biu":
            return _whole_numbers(value, found, dtype)
        return _rounded(found, dtype)
    except OverflowError:
        raise Unfit(f"a value does not fit {dtype}") from None
    except (TypeError, ValueError):
        raise Unfit(f"a value cannot be written as {dtype}") from None


def _require_numbers(items: np.ndarray) -> None:
    for item in items.flat:
        if not isinstance(item, Number | np.bool_):
            raise Unfit(f"it was given a {type(item).__name__}")


def _whole_numbers(value: Any, found: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """`found` is the value in the type that NumPy chose for it."""
    if found.dtype.kind not in "biu":
        # In a list that mixes types, NumPy may have rounded large integers, so start again.
        items = np.array(value, object)
        whole = [int(item) for item in items.flat]
        if whole != list(items.flat):
            raise Unfit("a value is not a whole number")
        found = np.array(whole, object).reshape(items.shape)
    lowest, highest = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if int(found.min()) < lowest or int(found.max()) > highest:
        raise OverflowError
    return found.astype(dtype)


def _rounded(found: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if found.dtype == object:
        found = found.astype(complex if dtype.kind == "c" else float)
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        rounded = found.astype(dtype)
        is_infinite = np.isinf(rounded)
    if is_infinite.any() and np.isfinite(found[is_infinite]).any():
        raise OverflowError
    return rounded


def _strings(value: Any) -> np.ndarray:
    """An array of objects that are all bytes."""
    items = np.asarray(value, dtype=object)
    encoded = np.empty(items.size, object)
    for index, item in enumerate(items.flat):
        encoded[index] = _encoded(item)
    return encoded.reshape(items.shape)


def _encoded(item: Any) -> bytes:
    if isinstance(item, bytes):
        return item
    if not isinstance(item, str):
        raise Unfit(f"it was given a {type(item).__name__}")
    try:
        return item.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        raise Unfit("a text holds half of a surrogate pair") from None
