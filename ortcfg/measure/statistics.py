"""Comparing two profiles. The unit is the process, and two from the same round make a pair.

Pairing cancels the machine's drift. The order within a round is shuffled, so for equal profiles
the log ratios are symmetric about zero, and there heavy tails make a t interval conservative.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from statistics import fmean, median, stdev
from typing import Literal, NamedTuple

from ortcfg.measure.metrics import METRICS, Sample

CONFIDENCE = 0.99  # a table has about ten verdicts, and each may be looked at
SMALLEST_EFFECT = 1.02
FEWEST_PAIRS = 3

Verdict = Literal["better", "worse", "inconclusive"]


class Estimate(NamedTuple):
    ratio: float
    interval: tuple[float, float] | None
    verdict: Verdict


def log_ratios(samples: Iterable[Sample], baseline: Iterable[Sample], metric: str) -> list[float]:
    logs, reference = (
        {sample.round: math.log(max(sample.metrics[metric], 1e-9)) for sample in side}
        for side in (samples, baseline)
    )
    return [logs[round_] - reference[round_] for round_ in logs if round_ in reference]


def estimate(logs: Sequence[float], metric: str, confidence: float = CONFIDENCE) -> Estimate:
    """The ratio to the baseline, from one log ratio for each round."""
    mean = fmean(logs)
    if len(logs) < 2:
        return Estimate(math.exp(mean), None, "inconclusive")
    margin = t_quantile(confidence, len(logs) - 1) * stdev(logs) / math.sqrt(len(logs))
    verdict: Verdict = "inconclusive"
    if len(logs) >= FEWEST_PAIRS and abs(mean) > max(margin, math.log(SMALLEST_EFFECT)):
        verdict = "better" if (mean > 0) == METRICS[metric].higher_is_better else "worse"
    return Estimate(
        math.exp(mean), (math.exp(mean - margin), math.exp(min(mean + margin, 700))), verdict
    )


def typical(samples: Iterable[Sample], metric: str) -> float:
    return median(sample.metrics[metric] for sample in samples)


@cache
def t_quantile(confidence: float, freedom: int) -> float:
    """The two-sided critical value of Student's t, by bisection on its angle."""
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if _central_mass(middle, freedom) < confidence else (low, middle)
    return math.sqrt(freedom) * math.tan(high)


def _central_mass(angle: float, freedom: int) -> float:
    """P(|T| < sqrt(freedom) tan(angle)), which is a finite series for whole degrees of freedom."""
    odd, cosine = freedom % 2, math.cos(angle)
    term, series = cosine**odd, 0.0
    for power in range(odd, freedom - 1, 2):
        series += term
        term *= cosine**2 * (power + 1) / (power + 2)
    return 2 / math.pi * (angle + math.sin(angle) * series) if odd else math.sin(angle) * series
