"""How far two sets of outputs are apart."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

WHOLLY_DIFFERENT = 1.0


class OutputComparer:
    """Compares each profile's outputs with the baseline's, request by request, as they arrive."""

    def __init__(self, baseline: str, reference: Mapping[int, Any], tolerance: float) -> None:
        """Start from an earlier run of the baseline, which shows whether its outputs repeat.

        Args:
            baseline: The name of the profile that the others are compared with.
            reference: Its outputs for some requests, by the requests' numbers.
            tolerance: The difference beyond which two outputs are not the same.
        """
        # The largest so far, by profile. It stays empty for a model that draws random numbers.
        self.differences: dict[str, float] = {}
        self._baseline, self._reference, self._tolerance = baseline, dict(reference), tolerance
        self._outputs_repeat = True
        self._received: dict[str, set[int]] = defaultdict(set)
        self._waiting: dict[tuple[str, int], Any] = {}

    def has(self, profile: str, request: int) -> bool:
        """Whether this profile's outputs for this request have been added."""
        return request in self._received[profile]

    def add(self, profile: str, outputs: Mapping[int, Any]) -> None:
        """Take a profile's outputs, by request. They wait until the baseline's have come too."""
        self._received[profile].update(outputs)
        if not self._outputs_repeat:
            return
        for request, value in outputs.items():
            self._waiting[profile, request] = value
            if profile == self._baseline:
                self._reference.setdefault(request, value)
        for name, request in list(self._waiting):
            if request in self._reference:
                found = difference(self._waiting.pop((name, request)), self._reference[request])
                self.differences[name] = max(found, self.differences.get(name, 0.0))
        if self.differences.get(self._baseline, 0.0) > self._tolerance:
            self._outputs_repeat = False
            self.differences.clear()


def difference(outputs: Any, reference: Any) -> float:
    """The largest error in any output, relative to that output's largest value, and at most 1.

    Args:
        outputs: Arrays, maps, or lists of them at any depth.
        reference: What they should be.
    """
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
    is_float = reference.dtype.kind == "f" or reference.dtype.name == "bfloat16"
    if not is_float or value.shape != reference.shape:
        return 0.0 if np.array_equal(value, reference) else WHOLLY_DIFFERENT
    finite = np.isfinite(reference)
    infinities_and_nans_agree = np.array_equal(value[~finite], reference[~finite], equal_nan=True)
    if not infinities_and_nans_agree or not np.isfinite(value[finite]).all():
        return WHOLLY_DIFFERENT
    error = float(np.abs(value[finite].astype(float) - reference[finite]).max(initial=0))
    scale = float(np.abs(reference[finite]).max(initial=0))
    return error / max(scale, error) if error else 0.0
