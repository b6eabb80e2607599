"""What the samples of some rounds say of a candidate, given what is to be improved."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from ortcfg.measure.rounds import Rounds
from ortcfg.measure.subjects.subject import Candidate
from ortcfg.results.metrics import KIND_PREFIX, Sample, metric_of
from ortcfg.results.statistics import FEWEST_PAIRS, estimate, log_ratios, median_of

LATENCY_METRICS = ("mean", "p50", "p95", "throughput")

# The other metrics in which a gain is worth keeping, each with the least that counts, in its unit.
_SIDE_METRICS = {
    "mean": 0.2,
    "p50": 0.2,
    "cpu": 0.2,
    "startup": 50,
    "peak_memory": 8,
    "retained_memory": 8,
    "pss": 8,
    "wall": 0.05,
    "total_cpu": 0.05,
    "peak_pss": 8,
}
_SIDE_GAIN = math.log(1.1)
# A loss is believed more readily than a gain, because a missed one harms the program.
_LOSS_CONFIDENCE = 0.8
_SLOWER, _PLAINLY_SLOWER = math.log(1.05), math.log(1.3)


class Goal(NamedTuple):
    metric: str  # to improve
    limits: Mapping[str, float]  # on the medians of other metrics
    tolerance: float  # for the outputs

    def broken_limits(self, samples: Sequence[Sample]) -> list[str]:
        """The metrics whose limits these samples break."""
        broken = []
        for metric, limit in self.limits.items():
            value = median_of(samples, metric)
            is_kept = value >= limit if metric_of(metric).higher_is_better else value <= limit
            if not is_kept:
                broken.append(metric)
        return broken


class Pairing:
    """A candidate against a rival, in the rounds after one. A gain is a positive log ratio."""

    def __init__(
        self, rounds: Rounds, goal: Goal, ours: Candidate, rival: Candidate, after: int
    ) -> None:
        self._goal = goal
        self.ours, self.theirs = (rounds.samples_after(after, each) for each in (ours, rival))

    def gains(self, metric: str) -> list[float]:
        """One for each round that has both."""
        logs = log_ratios(self.ours, self.theirs, metric)
        return logs if metric_of(metric).higher_is_better else [-log for log in logs]

    def gain(self, metric: str | None = None) -> float:
        """The mean in this metric or else the goal's. It is 0 if they have shared no round."""
        gains = self.gains(metric or self._goal.metric)
        return fmean(gains) if gains else 0.0

    def is_better(self, metric: str, confidence: float) -> bool:
        logs = log_ratios(self.ours, self.theirs, metric)
        return bool(logs) and estimate(logs, metric, confidence).verdict == "better"

    def is_worse(self, metric: str) -> bool:
        """Whether it is likely to lose noticeably. Few rounds show only a large loss."""
        logs = log_ratios(self.ours, self.theirs, metric)
        if len(logs) < FEWEST_PAIRS:
            return self.gain(metric) < -_PLAINLY_SLOWER
        is_likely = estimate(logs, metric, _LOSS_CONFIDENCE).verdict == "worse"
        return is_likely and self.gain(metric) < -_SLOWER

    def wins(self, confidence: float) -> bool:
        """Within the limits, and surely better at the objective or at a limit the rival breaks."""
        if not (self.ours and self.theirs) or self._goal.broken_limits(self.ours) or self.harms():
            return False
        metrics = self._goal.metric, *self._goal.broken_limits(self.theirs)
        return any(self.is_better(metric, confidence) for metric in metrics)

    def harms(self) -> list[str]:
        """Lower latency must not come at the cost of any kind of call, or of the command's time."""
        if self._goal.metric not in LATENCY_METRICS or not self.ours:
            return []
        guarded = [m for m in self.ours[0].metrics if m.startswith(KIND_PREFIX) or m == "wall"]
        return list(filter(self.is_worse, guarded))

    def free_gains(self) -> list[str]:
        """The other metrics in which it is well ahead, unless it is behind in any."""
        if not (self.ours and self.theirs) or self._goal.broken_limits(self.ours) or self.harms():
            return []
        others = [m for m in _SIDE_METRICS if m != self._goal.metric and self.gains(m)]
        if any(self.is_worse(m) and self._is_large(m) for m in others) or self.is_worse(
            self._goal.metric
        ):
            return []
        # A latency other than the goal's is only another view of the same thing.
        if self._goal.metric in LATENCY_METRICS:
            others = [m for m in others if m not in LATENCY_METRICS]
        return [m for m in others if self.gain(m) >= _SIDE_GAIN and self._is_large(m)]

    def _is_large(self, metric: str) -> bool:
        change = median_of(self.theirs, metric) * (1 - math.exp(-self.gain(metric)))
        return abs(change) >= _SIDE_METRICS[metric]


def is_usable(rounds: Rounds, goal: Goal, candidate: Candidate) -> bool:
    """Whether it has a sample, has never failed, and gives the baseline's outputs."""
    difference = rounds.subject.differences.get(candidate.name)
    return (
        bool(rounds.samples[candidate.name])
        and candidate.name not in rounds.failures
        and not (difference and difference.exceeds(goal.tolerance))
        # A model may show only in a later sample that its outputs vary.
        and rounds.subject.can_vouch_for(candidate.settings)
    )
