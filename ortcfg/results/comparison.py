"""Each profile's samples, and its comparison with the baseline."""

import math
from statistics import fmean
from typing import Any, NamedTuple

from ortcfg.results.metrics import Sample, known_metrics, metric_of
from ortcfg.results.statistics import (
    CONFIDENCE,
    Verdict,
    estimate,
    log_ratios,
    logs_by_round,
    median_of,
)

LARGE_LOSS = 1.2


class ProfileResult(NamedTuple):
    """What was measured of one profile.

    Attributes:
        name: The profile's name, or the overrides that `tune` tried.
        settings: Its flat keys and their values.
        samples: One for each round in which it ran.
        failure: Why its sampling stopped, or None.
        output_difference: The largest relative difference from the baseline's outputs. It is None
            if there is no sample, or if no model is comparable and nothing was surely wrong.
        lowest_cosine: The lowest cosine similarity of a vector in its outputs to the baseline's.
        equal_argmaxes: The share of those vectors whose largest value is in the same place. Like
            the cosine, it is None where the outputs hold no such vectors.
        has_broken_outputs: Whether one has another type or shape, or a new NaN or infinity.
    """

    name: str
    settings: dict[str, Any]
    samples: list[Sample]
    failure: str | None
    output_difference: float | None
    lowest_cosine: float | None = None
    equal_argmaxes: float | None = None
    has_broken_outputs: bool = False

    @property
    def metrics(self) -> dict[str, float]:
        """The median of each metric that all the samples have."""
        return {
            name: median_of(self.samples, name)
            for name in known_metrics(self.samples[0].metrics if self.samples else ())
            if all(name in sample.metrics for sample in self.samples)
        }


class Comparison(NamedTuple):
    """One metric of one profile, against the baseline.

    Attributes:
        profile: The profile's name.
        baseline: The baseline's name.
        metric: The metric's name.
        ratio: The profile's value over the baseline's, as the geometric mean of the rounds.
        interval: The ratio's confidence interval, or None after a single round.
        verdict: `better`, `worse` or `inconclusive`.
    """

    profile: str
    baseline: str
    metric: str
    ratio: float
    interval: tuple[float, float] | None
    verdict: Verdict

    @property
    def loss(self) -> float:
        """How many times worse the profile is. It is below 1 for a gain."""
        return 1 / self.ratio if metric_of(self.metric).higher_is_better else self.ratio

    @property
    def is_likely_a_large_loss(self) -> bool:
        """Whether it points to a loss that is too large to pass over, although not confirmed."""
        return self.verdict == "inconclusive" and self.loss >= LARGE_LOSS


def compare(
    profile: ProfileResult, baseline: ProfileResult, confidence: float = CONFIDENCE
) -> dict[str, Comparison]:
    """A profile against the baseline, for each metric that both have in some round."""
    comparisons = {}
    for metric in known_metrics(name for sample in profile.samples for name in sample.metrics):
        if logs := log_ratios(profile.samples, baseline.samples, metric):
            found = estimate(logs, metric, confidence)
            comparisons[metric] = Comparison(profile.name, baseline.name, metric, *found)
    return comparisons


def shared_rounds(profile: ProfileResult, baseline: ProfileResult) -> int:
    """The number of rounds in which both were sampled."""
    return len({s.round for s in profile.samples} & {s.round for s in baseline.samples})


def shown_value(profile: ProfileResult, baseline: ProfileResult, metric: str) -> float:
    """The value to show beside a ratio: the baseline's geometric mean, times that ratio.

    Medians would not do, because one can be the lower while the ratio of the rounds is above 1.
    Where both ran in the same rounds, this is the profile's own geometric mean.
    """
    if logs := log_ratios(profile.samples, baseline.samples, metric):
        return math.exp(fmean(logs_by_round(baseline.samples, metric).values()) + fmean(logs))
    return math.exp(fmean(logs_by_round(profile.samples, metric).values()))
