"""Comparing two profiles. The unit is the process, and two from the same round make a pair.

Pairing cancels the machine's drift. The order within a round is shuffled, so for equal profiles
the log ratios are symmetric about zero, and there heavy tails make a t interval conservative.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from statistics import fmean, median, stdev
from typing import Literal, NamedTuple

from ortcfg.results.metrics import Sample, metric_of

CONFIDENCE = 0.99  # stricter than the usual 95%, because one result holds a dozen verdicts
SMALLEST_EFFECT = 1.02
FEWEST_PAIRS = 3

_SMALLEST_VALUE = 1e-9  # stands in for zero, which has no logarithm
_LARGEST_EXPONENT = 700  # math.exp overflows a little above this

Verdict = Literal["better", "worse", "inconclusive"]


class Estimate(NamedTuple):
    ratio: float
    interval: tuple[float, float] | None
    verdict: Verdict


def logs_by_round(samples: Iterable[Sample], metric: str) -> dict[int, float]:
    """The logarithm of a metric in each sample that has it."""
    return {
        sample.round: math.log(max(sample.metrics[metric], _SMALLEST_VALUE))
        for sample in samples
        if metric in sample.metrics
    }


def log_ratios(samples: Iterable[Sample], baseline: Iterable[Sample], metric: str) -> list[float]:
    """The logarithm of a metric's ratio to the baseline, for each round that has both sides."""
    ours, theirs = logs_by_round(samples, metric), logs_by_round(baseline, metric)
    return [ours[round_] - theirs[round_] for round_ in ours if round_ in theirs]


def estimate(logs: Sequence[float], metric: str, confidence: float = CONFIDENCE) -> Estimate:
    """The ratio to the baseline, its confidence interval, and the verdict.

    Args:
        logs: One log ratio for each round, and at least one.
        metric: What they are ratios of, which says whether higher is better.
        confidence: The probability that the interval covers the true ratio.
    """
    mean = fmean(logs)
    if len(logs) < 2:
        return Estimate(math.exp(mean), None, "inconclusive")
    margin = t_quantile(confidence, len(logs) - 1) * stdev(logs) / math.sqrt(len(logs))
    interval = math.exp(mean - margin), math.exp(min(mean + margin, _LARGEST_EXPONENT))
    verdict: Verdict = "inconclusive"
    if len(logs) >= FEWEST_PAIRS and abs(mean) > max(margin, math.log(SMALLEST_EFFECT)):
        is_higher = mean > 0
        verdict = "better" if is_higher == metric_of(metric).higher_is_better else "worse"
    return Estimate(math.exp(mean), interval, verdict)


def median_of(samples: Iterable[Sample], metric: str) -> float:
    """A metric's median over samples that all have it."""
    return median(sample.metrics[metric] for sample in samples)


@cache
def t_quantile(confidence: float, freedom: int) -> float:
    """The two-sided critical value of Student's t with these degrees of freedom.

    Writing t as sqrt(freedom) tan(angle) gives a bounded range, which is searched by bisection.
    """
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        middle = (low + high) / 2
        if _central_probability(middle, freedom) < confidence:
            low = middle
        else:
            high = middle
    return math.sqrt(freedom) * math.tan(high)


def _central_probability(angle: float, freedom: int) -> float:
    """P(|T| < sqrt(freedom) tan(angle)), which is a finite series in powers of the cosine."""
    first_power, cosine = freedom % 2, math.cos(angle)
    term, series = cosine**first_power, 0.0
    for power in range(first_power, freedom - 1, 2):
        series += term
        term *= cosine**2 * (power + 1) / (power + 2)
    if freedom % 2 == 0:
        return math.sin(angle) * series
    return 2 / math.pi * (angle + math.sin(angle) * series)
