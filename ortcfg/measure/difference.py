"""How far two sets of outputs are apart."""

from collections.abc import Iterator
from typing import Any

import numpy as np

WHOLLY_DIFFERENT = 1.0


def difference(outputs: Any, reference: Any) -> float:
    """The largest error in any output, relative to that output's largest value, and at most 1."""
    return max(_differences(outputs, reference), default=0.0)


def _differences(value: Any, reference: Any) -> Iterator[float]:
    if isinstance(reference, list) and isinstance(value, list) and len(value) == len(reference):
        for pair in zip(value, reference, strict=True):
            yield from _differences(*pair)
    elif isinstance(reference, dict) and isinstance(value, dict) and list(value) == list(reference):
        yield _array_difference(np.array([*value.values()]), np.array([*reference.values()]))
    elif isinstance(reference, np.ndarray) and isinstance(value, np.ndarray):
        yield _array_difference(value, reference)
    elif value is not reference:
        yield WHOLLY_DIFFERENT


def _array_difference(value: np.ndarray, reference: np.ndarray) -> float:
    if reference.dtype.kind != "f" or value.shape != reference.shape:
        return 0.0 if np.array_equal(value, reference) else WHOLLY_DIFFERENT
    finite = np.isfinite(reference)
    special_agree = np.array_equal(value[~finite], reference[~finite], equal_nan=True)
    if not special_agree or not np.isfinite(value[finite]).all():
        return WHOLLY_DIFFERENT
    error = float(np.abs(value[finite].astype(float) - reference[finite]).max(initial=0))
    scale = float(np.abs(reference[finite]).max(initial=0))
    return error / max(scale, error) if error else 0.0
