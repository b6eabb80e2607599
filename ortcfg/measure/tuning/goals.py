"""What an objective means for each subject."""

from ortcfg.errors import ArgumentError
from ortcfg.measure.subjects.subject import Subject
from ortcfg.measure.tuning.judging import Goal
from ortcfg.measure.workers.consumption import HAS_PSS
from ortcfg.results.difference import WHOLLY_DIFFERENT
from ortcfg.results.metrics import OBJECTIVES
from ortcfg.settings.values import Settings

_ON_THE_COMMAND = {
    "latency": "mean",
    "throughput": "mean",
    "p95": "p95",
    "cpu": "total_cpu",
    "startup": "wall",
    "memory": "peak_pss" if HAS_PSS else None,
}
# The seconds of requests in a sample. A percentile needs many requests, and a start needs none.
_DURATIONS = {
    "startup": 0.01,
    "peak_memory": 0.05,
    "retained_memory": 0.05,
    "pss": 0.05,
    "p95": 0.6,
}
_USUAL_DURATION = 0.3
_MISSING_LIMITS = {
    "pss": "limits.pss: only Linux reports PSS. Use limits.peak_memory.",
    "throughput": "limits.throughput: a replay keeps its own pace. Use limits.mean.",
    "mean": "limits.mean is for a recording. Use limits.p50.",
}


def goal_for(arguments: Settings, subject: Subject) -> Goal:
    metric, limits = OBJECTIVES[arguments["objective"]], arguments.under("limits")
    for name in limits.keys() - set(subject.metrics):
        raise ArgumentError(_MISSING_LIMITS[name])
    # In a mix of calls, the median one may be of a kind that costs next to nothing.
    if metric in ("p50", "throughput") and "mean" in subject.metrics:
        metric = "mean"
    # One process's peak would not show what several gain by sharing their weights.
    if metric == "peak_memory" and subject.processes > 1 and HAS_PSS:
        metric = "pss"
    return Goal(metric, limits, arguments["tolerance"])


def goal_on_the_command(arguments: Settings) -> Goal | None:
    """None if the objective cannot be seen there. The limits are for the replay."""
    metric = _ON_THE_COMMAND.get(arguments["objective"])
    may_print_otherwise = arguments.get("lossy") or arguments.get("quantize")
    return Goal(metric, {}, WHOLLY_DIFFERENT if may_print_otherwise else 0.0) if metric else None


def duration_for(goal: Goal, budget: float) -> float:
    """A small budget gets short samples, because a verdict needs a number of them."""
    wanted = max(_DURATIONS.get(metric, _USUAL_DURATION) for metric in (goal.metric, *goal.limits))
    return min(wanted, budget / 100)
