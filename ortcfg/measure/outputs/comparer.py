"""Whether a profile gives the baseline's outputs, and whether that can be known at all."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from ortcfg.measure.outputs.difference import (
    Mismatch,
    arrays_in,
    difference,
    full_difference,
    is_float,
    mismatches,
)
from ortcfg.results.difference import BROKEN, LARGEST_NOISE, Difference
from ortcfg.settings.areas.process import POOL_THREADS
from ortcfg.settings.areas.threads import INTRA_THREADS
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.values import Settings

# These run the same kernels on the same values, and only share the work out differently. The
# runtime's own default does that too, from one machine to the next.
_SHARING_OUT_WORK = (INTRA_THREADS, POOL_THREADS, "session.dynamic_block_base")
_MOST_REPEATS = 5
_FLAT = 1e-6  # Values whose spread is this small a share of their size are one value, rounded.


class OutputComparer:
    """Compares each profile's outputs of one model with the baseline's, as they arrive."""

    def __init__(
        self,
        baseline: str,
        reference: Mapping[int, Any],
        tolerance: float,
        is_made_up: bool = False,
    ) -> None:
        """Start from an earlier run of the baseline, which shows whether its outputs repeat.

        Args:
            baseline: The name of the profile that the others are compared with.
            reference: Its outputs for some requests, by the requests' numbers.
            tolerance: The difference beyond which two outputs are not the same.
            is_made_up: Whether the inputs were generated.
        """
        self._baseline, self._reference, self._tolerance = baseline, dict(reference), tolerance
        self._are_trivial = is_made_up and all(map(are_trivial, reference.values()))
        self._largest: dict[str, Difference] = {}
        self._mismatches: dict[str, set[Mismatch]] = defaultdict(set)
        self._received: dict[str, set[int]] = defaultdict(set)
        self._waiting: dict[tuple[str, int], Any] = {}

    @property
    def why_not_comparable(self) -> str | None:
        """Why equal outputs cannot be shown, or would prove nothing. None if they are a proof."""
        if not self._reference:
            return "a session of it was opened, and not called"
        if self.varies:
            return "its outputs vary from run to run"
        if self._are_trivial:
            return "its made-up inputs give trivial outputs"
        return None

    @property
    def differences(self) -> dict[str, Difference]:
        """The largest so far, by profile. If not comparable, only those that are surely wrong."""
        if self.varies:
            # What the baseline itself does, such as speech of another length, is no fault.
            usual = self._mismatches[self._baseline]
            broken = [name for name, found in self._mismatches.items() if found - usual]
            return dict.fromkeys(broken, BROKEN)
        if self._are_trivial:
            return {name: d for name, d in self._largest.items() if d.exceeds(self._tolerance)}
        return dict(self._largest)

    def wants(self, profile: str, request: int) -> bool:
        """Whether this profile's outputs for this request would show anything new."""
        return self.varies or request not in self._received[profile]

    def add(self, profile: str, outputs: Mapping[int, Any]) -> None:
        """Take a profile's outputs, by request. They wait until the baseline's have come too."""
        self._received[profile].update(outputs)
        for request, value in outputs.items():
            self._waiting[profile, request] = value
            if profile == self._baseline and request not in self._reference:
                self._reference[request] = value
                self._are_trivial = self._are_trivial and are_trivial(value)
        for name, request in list(self._waiting):
            if request in self._reference:
                self._compare(name, self._waiting.pop((name, request)), self._reference[request])

    def add_repeats(self, request: int, repeats: Iterable[Any]) -> None:
        """Take the outputs of further calls of the baseline, for a request of the reference."""
        for outputs in repeats:
            self._compare(self._baseline, outputs, self._reference[request])

    @property
    def varies(self) -> bool:
        """Whether the baseline's own outputs differ from run to run."""
        own = self._largest.get(self._baseline, Difference())
        return own.exceeds(min(self._tolerance, LARGEST_NOISE))

    def _compare(self, profile: str, outputs: Any, reference: Any) -> None:
        found = full_difference(outputs, reference)
        self._largest[profile] = found.joined(self._largest.get(profile, Difference()))
        if found.is_broken:
            self._mismatches[profile] |= mismatches(outputs, reference)


def repeated_outputs(call: Callable[[], Any], first: Any) -> list[Any]:
    """The outputs of the same call again, and of a few more if they are not the first's.

    A model with a seed draws the same numbers in each process, but never in two calls. The
    further calls show whether its shapes vary too.
    """
    repeats = [call()]
    if difference(repeats[0], first):
        repeats += [call() for _ in range(_MOST_REPEATS - 1)]
    return repeats


def largest_differences(comparers: Iterable[OutputComparer]) -> dict[str, Difference]:
    """Each profile's difference over all the models."""
    largest: dict[str, Difference] = {}
    for comparer in comparers:
        for name, found in comparer.differences.items():
            largest[name] = found.joined(largest.get(name, Difference()))
    return largest


def are_trivial(outputs: Any) -> bool:
    """Whether other arithmetic would likely give these outputs too, as when nothing is detected."""
    arrays = list(arrays_in(outputs))
    if any(array.size == 0 for array in arrays):
        return True
    if floats := [array for array in arrays if is_float(array)]:
        # Labels and counts follow from the scores beside them, so only the scores are judged.
        return any(map(_is_flat, floats))
    return all(len(set(array.ravel().tolist()) - {0, 1}) < 2 for array in arrays)


def _is_flat(array: np.ndarray) -> bool:
    """Whether it holds one value many times, or only the values at which activations saturate."""
    values = array[np.isfinite(array)].astype(float)
    if np.isin(values, (-1, 0, 1)).all():
        return True
    return values.size > 1 and bool(np.allclose(values, values[0], rtol=_FLAT, atol=0))


def leaves_numbers_alone(before: Settings, after: Settings) -> bool:
    """Whether a model computes the same under both settings, so that it needs no comparison.

    A setting that is declared to round differently does not pass: a higher optimization level,
    for one, can round the inputs of a MatMul to 8 bits.
    """
    for key in {*before, *after}:
        is_harmless = CATALOGUE[key].numerics == "no" or key in _SHARING_OUT_WORK
        if not is_harmless and before.effective(key) != after.effective(key):
            return False
    return True
