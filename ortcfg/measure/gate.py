"""`bench fail_on=`: the reasons for which a script must not go on after a measurement."""

from collections.abc import Iterator, Sequence

from ortcfg.errors import ArgumentError
from ortcfg.reports.comparison import describe_factor, describe_ratio
from ortcfg.reports.notes import outputs_sentence
from ortcfg.reports.words import counted
from ortcfg.results.comparison import LARGE_LOSS, Comparison, ProfileResult, shared_rounds
from ortcfg.results.measurement import Measurement
from ortcfg.results.metrics import METRICS, metric_of
from ortcfg.results.statistics import FEWEST_PAIRS
from ortcfg.support.spelling import did_you_mean


def require_known_metrics(named: Sequence[str], available: Sequence[str]) -> None:
    for name in named:
        if name not in available:
            hint = "" if name in METRICS else did_you_mean(name, available)
            hint = hint or f"The metrics here are: {', '.join(available)}."
            raise ArgumentError(f"fail_on: '{name}' is not a metric of this measurement. {hint}")


def is_open(measurement: Measurement, metrics: Sequence[str]) -> bool:
    """Whether a large loss in one of these metrics is neither confirmed nor ruled out."""
    gated = (each for each in measurement.comparisons if each.metric in metrics)
    return any(c.verdict == "inconclusive" and _largest_loss(c) >= LARGE_LOSS for c in gated)


def faults_of(measurement: Measurement, metrics: Sequence[str]) -> list[str]:
    """A sentence for each failure, each change of outputs, and each loss in these metrics."""
    faults = []
    if not measurement.baseline.samples:
        faults.append("The baseline has no sample, so nothing was compared.")
    for profile in measurement.profiles:
        if profile.failure:
            faults.append(f"{profile.name} failed: {profile.failure}")
        if measurement.has_other_outputs(profile):
            faults.append(outputs_sentence(measurement, profile))
    if metrics and measurement.conditions.doubts:
        return [*faults, "fail_on: the replay is not true to its recording, so nothing can pass."]
    for profile in measurement.profiles[1:] if metrics else ():
        faults += (f"fail_on: {loss}." for loss in _losses(measurement, profile, metrics))
    return faults


def _losses(
    measurement: Measurement, profile: ProfileResult, metrics: Sequence[str]
) -> Iterator[str]:
    rounds, baseline = shared_rounds(profile, measurement.baseline), measurement.baseline.name
    if rounds < FEWEST_PAIRS:
        yield (
            f"{profile.name} has no verdict after {counted(rounds, 'round')}, which is too few. "
            f"Allow {FEWEST_PAIRS} or more, with rounds= and budget="
        )
        return
    for name, found in measurement.comparisons_of(profile).items():
        loss = f"{describe_factor(found)} than {baseline} ({name} {describe_ratio(found)})"
        if name in metrics and found.verdict == "worse":
            yield f"{profile.name} has {loss}"
        elif name in metrics and found.is_likely_a_large_loss:
            yield f"{profile.name} may have {loss}. That takes more than rounds={rounds} to tell"


def _largest_loss(comparison: Comparison) -> float:
    """The worse end of its interval."""
    low, high = comparison.interval or (comparison.ratio, comparison.ratio)
    return 1 / max(low, 1e-30) if metric_of(comparison.metric).higher_is_better else high
