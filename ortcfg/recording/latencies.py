"""Percentiles of any number of calls, in a fixed amount of memory."""

import numpy as np

# Latencies are counted in buckets, each half a percent wider than the last, from 100 ns to a day.
_SHORTEST, _STEP, _BUCKETS = 1e-7, 1.005, 5600


class Latencies:
    """Times are in seconds."""

    def __init__(self) -> None:
        self.count, self.total, self.longest = 0, 0.0, 0.0
        self._buckets = np.zeros(_BUCKETS, np.int64)

    def add(self, seconds: np.ndarray) -> None:
        steps = np.log(np.maximum(seconds.astype(float) / _SHORTEST, 1)) / np.log(_STEP)
        buckets = np.minimum(steps.round(), _BUCKETS - 1).astype(np.intp)
        self._buckets += np.bincount(buckets, minlength=_BUCKETS)
        self.count += len(seconds)
        self.total += float(seconds.sum(dtype=float))
        self.longest = max(self.longest, float(seconds.max(initial=0)))

    def merge(self, other: "Latencies") -> None:
        self._buckets += other._buckets
        self.count, self.total = self.count + other.count, self.total + other.total
        self.longest = max(self.longest, other.longest)

    @property
    def mean(self) -> float:
        return self.total / self.count if self.count else 0.0

    def percentile(self, percent: float) -> float | None:
        """None if there are no calls."""
        if not self.count:
            return None
        bucket = np.searchsorted(self._buckets.cumsum(), self.count * percent / 100)
        return min(float(_SHORTEST * _STEP**bucket), self.longest)
