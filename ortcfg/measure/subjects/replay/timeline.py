"""Cutting stretches out of a recording's calls, and laying them out on threads."""

import random
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

# Idle threads have gone to sleep by then, so a longer pause would only spend the budget.
LONGEST_PAUSE = 0.1
_MOST_REPEATED_CALLS = 5000

CALL = np.dtype(
    [
        ("start", "f8"),
        ("end", "f8"),
        ("process", "i4"),
        ("session", "i4"),
        ("feed", "i4"),
        ("kind", "i4"),
    ]
)


class Step(NamedTuple):
    pause: float  # seconds to wait before the call
    session: int
    feed: int
    kind: int
    recorded: float  # the seconds that it took in the program


class Lane(NamedTuple):
    """The calls of one thread of the replay."""

    process: int
    steps: list[Step]
    last_pause: float


class Timeline:
    def __init__(self, calls: np.ndarray) -> None:
        """The calls are of the type `CALL`, in the order of their starts."""
        self.calls = _with_short_pauses(calls.copy()) if len(calls) else calls

    def excerpt(self, kinds: Iterable[int], seconds: float, seed: str) -> list[Lane]:
        """About these seconds, with calls of each of these kinds. `seed` says which."""
        chooser, starts = random.Random(seed), self.calls["start"]
        is_chosen, span = np.zeros(len(starts), bool), seconds
        for kind in kinds:
            own = np.flatnonzero(self.calls["kind"] == kind)
            if len(own) and not is_chosen[own].any():
                first = min(starts[own[chooser.randrange(len(own))]], starts[-1] - span)
                is_chosen |= (starts >= first) & (starts - span <= first)
                span = seconds / 4  # The first stretch was of the costliest kind.
        if not is_chosen.any():
            return []

        calls, length = self._joined(np.flatnonzero(is_chosen))
        # A recording that is shorter than a sample is played several times.
        passes = max(min(int(seconds / length), _MOST_REPEATED_CALLS // len(calls)), 1)
        return [_repeated(lane, passes) for lane in _lanes(calls, length)]

    def pause_after(self, position: int) -> float:
        """Until the next call. The last is taken to have the same pause as the one before it."""
        following = min(position + 1, len(self.calls) - 1)
        if following == 0:
            return 0.0
        return max(float(self.calls["start"][following] - self.calls["end"][:following].max()), 0)

    def _joined(self, chosen: np.ndarray) -> tuple[np.ndarray, float]:
        """The chosen calls, each stretch right after the last, and the seconds that they span."""
        stretches, length = [], 0.0
        for positions in np.split(chosen, np.flatnonzero(np.diff(chosen) > 1) + 1):
            calls = self.calls[positions]
            shift = length - calls["start"][0]
            calls["start"] += shift
            calls["end"] += shift
            stretches.append(calls)
            # Threads that spin in the pause after the last call are part of its cost.
            length = float(calls["end"].max()) + self.pause_after(positions[-1])
        return np.concatenate(stretches), max(length, 1e-6)


def _lanes(calls: np.ndarray, length: float) -> list[Lane]:
    """Calls that did not overlap share a thread, which keeps them in their order."""
    lanes = []
    for process in np.unique(calls["process"]).tolist():
        own = calls[calls["process"] == process].tolist()
        steps: dict[int, list[Step]] = {}
        ends: dict[int, float] = {}
        threads = side_by_side([(start, end) for start, end, *_ in own])
        for (start, end, _, session, feed, kind), thread in zip(own, threads, strict=True):
            step = Step(start - ends.get(thread, 0), session, feed, kind, end - start)
            steps.setdefault(thread, []).append(step)
            ends[thread] = end
        lanes += [Lane(process, steps[thread], length - ends[thread]) for thread in steps]
    return lanes


def side_by_side(spans: Sequence[tuple[float, float]]) -> list[int]:
    """For each span, in the order of their starts, the first row in which it overlaps no other."""
    ends: list[float] = []
    rows = []
    for start, end in spans:
        row = next((row for row, busy_until in enumerate(ends) if busy_until <= start), len(ends))
        ends[row : row + 1] = [end]
        rows.append(row)
    return rows


def _with_short_pauses(calls: np.ndarray) -> np.ndarray:
    """The calls from time 0, with LONGEST_PAUSE for each longer time in which none was going."""
    pauses = calls["start"][1:] - np.maximum.accumulate(calls["end"])[:-1]
    cut = calls["start"][0] + np.append(0, np.maximum(pauses - LONGEST_PAUSE, 0).cumsum())
    calls["start"] -= cut
    calls["end"] -= cut
    return calls


def _repeated(lane: Lane, passes: int) -> Lane:
    first, *rest = lane.steps
    again = [first._replace(pause=first.pause + lane.last_pause), *rest]
    return lane._replace(steps=lane.steps + again * (passes - 1))
