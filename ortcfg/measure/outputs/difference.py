"""How far two sets of outputs are apart."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from ortcfg.measure.outputs.masks import masks_in
from ortcfg.results.difference import BROKEN, WHOLLY_DIFFERENT, Difference

_MOST_AXES_OF_SCORES = 3  # More are an image's, or those of a decoder's cache.

# The ways in which outputs can disagree, whatever their values are.
Mismatch = Literal["type", "shape", "nan", "infinity"]


def difference(outputs: Any, reference: Any) -> float:
    """The largest error in any output, relative to that output's largest value, and at most 1.

    A mask does not count as the largest value, and its own error is relative to itself.

    Args:
        outputs: Arrays, maps, or lists of them at any depth.
        reference: What they should be.
    """
    if mismatches(outputs, reference):
        return WHOLLY_DIFFERENT
    pairs = zip(arrays_in(outputs), arrays_in(reference), strict=True)
    return max((_array_difference(value, expected) for value, expected in pairs), default=0.0)


def full_difference(outputs: Any, reference: Any) -> Difference:
    """`difference`, with the cosine similarity and the equal argmaxes where there are vectors."""
    if mismatches(outputs, reference):
        return BROKEN
    found = Difference(difference(outputs, reference))
    for value, expected in zip(arrays_in(outputs), arrays_in(reference), strict=True):
        if is_float(expected) and expected.ndim and expected.size:
            found = found.joined(_similarity(value, expected))
    return found


def _similarity(value: np.ndarray, reference: np.ndarray) -> Difference:
    """A vector is the last axis, as for scores and embeddings, or else an item of the batch."""
    has_scores = reference.ndim <= _MOST_AXES_OF_SCORES
    length = reference.shape[-1] if has_scores else reference[0].size
    if length < 2:
        return Difference()
    rows = reference.size // length if has_scores else 0
    if np.array_equal(value, reference):
        return Difference(0.0, 1.0, rows, rows)

    ours, theirs = (array.reshape(-1, length).astype(float) for array in (value, reference))
    equal_rows = int((ours.argmax(1) == theirs.argmax(1)).sum()) if has_scores else 0
    with np.errstate(all="ignore"):  # A vector of zeros, or with an infinity, has no direction.
        lengths = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
        cosines = np.einsum("ij,ij->i", ours, theirs) / lengths
    cosines = cosines[np.isfinite(cosines)].clip(-1, 1)
    return Difference(0.0, float(cosines.min()) if cosines.size else None, rows, equal_rows)


def mismatches(outputs: Any, reference: Any) -> set[Mismatch]:
    """How these outputs disagree with the reference, in ways that other random numbers may not."""
    found: set[Mismatch] = set()
    ours, theirs = list(arrays_in(outputs)), list(arrays_in(reference))
    if {(a.dtype, a.ndim) for a in ours} != {(a.dtype, a.ndim) for a in theirs}:
        found.add("type")
    if _layout(outputs) != _layout(reference):
        found.add("shape")
    if _count_with(np.isnan, ours) > _count_with(np.isnan, theirs):
        found.add("nan")
    if _count_with(np.isinf, ours) > _count_with(np.isinf, theirs):
        found.add("infinity")
    return found


def arrays_in(outputs: Any) -> Iterator[np.ndarray]:
    """Each array in these outputs. The values of a map count as one array."""
    if isinstance(outputs, list):
        for item in outputs:
            yield from arrays_in(item)
    elif isinstance(outputs, dict):
        yield np.array(list(outputs.values()))
    elif outputs is not None:
        yield np.asarray(outputs)


def is_float(array: np.ndarray) -> bool:
    """Whether this array holds floating-point numbers, of which NumPy itself lacks bfloat16."""
    return array.dtype.kind == "f" or array.dtype.name == "bfloat16"


def _layout(outputs: Any) -> Any:
    """The lengths of the lists, the keys of the maps and the shapes of the arrays."""
    if isinstance(outputs, list):
        return [_layout(item) for item in outputs]
    if isinstance(outputs, dict):
        return {"keys": list(outputs)}
    return None if outputs is None else np.shape(outputs)


def _count_with(test: np.ufunc, arrays: list[np.ndarray]) -> int:
    """How many of the arrays hold a value that passes the test."""
    return sum(bool(test(array).any()) for array in arrays if is_float(array))


def _array_difference(value: np.ndarray, reference: np.ndarray) -> float:
    if np.array_equal(value, reference):
        return 0.0
    if not (is_float(value) and is_float(reference)):
        return WHOLLY_DIFFERENT
    value, reference = value.astype(float).ravel(), reference.astype(float).ravel()
    finite = np.isfinite(reference)
    infinities_and_nans_agree = np.array_equal(value[~finite], reference[~finite], equal_nan=True)
    if not infinities_and_nans_agree or not np.isfinite(value[finite]).all():
        return WHOLLY_DIFFERENT
    value, reference = value[finite], reference[finite]
    is_mask, sizes = masks_in(reference), np.abs(reference)
    scales = np.where(is_mask, sizes, sizes[~is_mask].max(initial=0))
    # An error that overflows, or one against a scale of 0, is infinite, and is capped below.
    with np.errstate(over="ignore", divide="ignore"):
        errors = np.abs(value - reference)
        relative = errors[errors > 0] / scales[errors > 0]
    return min(float(relative.max(initial=0)), WHOLLY_DIFFERENT)
