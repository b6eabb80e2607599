"""`tune`: the best profile for a model that can be confirmed within a budget."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ortcfg.errors import MeasurementError
from ortcfg.measure.arguments import TUNE, checked
from ortcfg.measure.arrays import InputsLike
from ortcfg.measure.bench import candidates_of
from ortcfg.measure.experiment import Experiment, deadline_of
from ortcfg.measure.lab import Lab, Progress
from ortcfg.measure.metrics import METRICS, OBJECTIVES, Workload
from ortcfg.measure.processes import host_lock
from ortcfg.measure.results import BenchResult, describe_ratio
from ortcfg.measure.search import Goal, Search
from ortcfg.measure.space import changes_to_try
from ortcfg.model.source import Model, ModelLike
from ortcfg.profiles.profile import Profile
from ortcfg.profiles.resolver import ProfileLike
from ortcfg.support.files import StrPath

# Seconds of requests in a sample. A tail needs many requests, and a start needs none.
_DURATIONS = {"startup": 0.01, "peak_memory": 0.05, "retained_memory": 0.05, "p95": 0.6}
_USUAL_DURATION = 0.3


@dataclass(frozen=True, repr=False)
class TuneResult:
    profile: Profile  # the baseline's settings, unless `improved`
    improved: bool
    summary: str
    trials: BenchResult  # every sample of the search
    confirmation: BenchResult | None  # the fresh samples, if any change came that far

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.profile!r}"


def tune(
    model: ModelLike,
    profile: ProfileLike = "stock",
    *,
    objective: str = "latency",
    budget: float = 60,
    limits: Mapping[str, float] | None = None,
    inputs: InputsLike | None = None,
    shapes: Mapping[str, int] | None = None,
    workload: Mapping[str, float] | None = None,
    space: Mapping[str, Any] | None = None,
    only: Sequence[str] | None = None,
    lossy: bool = False,
    fix_shapes: bool = False,
    duration: float | None = None,
    timeout: float | None = None,
    tolerance: float = 1e-4,
    seed: int = 0,
    config_dir: StrPath | None = None,
    progress: Progress | None = None,
) -> TuneResult:
    """Search from the baseline `profile`. Keeping it is the answer unless a gain is confirmed."""
    arguments = checked(
        TUNE,
        "tune",
        "objective budget tolerance seed",
        objective=objective,
        budget=budget,
        limits=limits,
        shapes=shapes,
        workload=workload,
        only=only,
        lossy=lossy,
        fix_shapes=fix_shapes,
        duration=duration,
        timeout=timeout,
        tolerance=tolerance,
        seed=seed,
    )
    goal = Goal(
        OBJECTIVES[arguments["objective"]], arguments.under("limits"), arguments["tolerance"]
    )
    needed = max(_DURATIONS.get(metric, _USUAL_DURATION) for metric in (goal.metric, *goal.limits))
    arguments = arguments.changed({"duration": arguments.get("duration", needed)})
    source, [baseline] = Model.of(model), candidates_of([profile], config_dir)
    with host_lock():
        started, deadline = time.monotonic(), deadline_of(arguments["budget"])

        def report(name: str) -> None:
            if progress:
                progress((time.monotonic() - started) / arguments["budget"], name)

        experiment = Experiment(source, [baseline], inputs, arguments, deadline)
        named = source.dimension_names() or set()
        sizes = {name: size for name, size in experiment.probed.shapes.items() if name in named}
        changes = changes_to_try(baseline.settings, goal.metric, arguments, space or {}, sizes)
        lab = Lab(experiment, time.monotonic, deadline, arguments["seed"], report)
        search, interrupted = Search(lab, baseline, goal), False
        try:
            search.run(changes)
        except KeyboardInterrupt:
            interrupted = True
    if baseline.name in lab.failures:
        raise MeasurementError(
            f"The baseline '{baseline.name}' failed: {lab.failures[baseline.name]}"
        )
    if not lab.samples[baseline.name] and not interrupted:
        raise MeasurementError("The budget ended before the baseline's first sample. Raise it.")
    return _result(search, experiment.result(lab, list(search.tried.values()), interrupted))


def _result(search: Search, trials: BenchResult) -> TuneResult:
    confirmation = None
    if (after := search.confirmed_after) is not None:
        finalists = [
            profile._replace(samples=[sample for sample in profile.samples if sample.round > after])
            for profile in trials.profiles
            if profile.name in (search.baseline.name, search.winner.name)
        ]
        confirmation = replace(trials, profiles=finalists)
    gain = _gain(search, confirmation)
    chosen = search.winner if search.improved else search.baseline
    record = {
        "model_sha256": trials.model_sha256,
        "runtime": trials.runtime,
        "cpu": trials.cpu,
        "shapes": trials.shapes,
        "workload": str(Workload(**trials.workload)),
        "gain": gain if search.improved else "none confirmed",
    }
    description = f"Tuned for {METRICS[search.goal.metric].label} on {Path(trials.model).name}."
    profile = Profile({"description": description, **chosen.settings, "tuned": record})
    return TuneResult(
        profile, search.improved, _summary(search, gain, confirmation), trials, confirmation
    )


def _gain(search: Search, confirmation: BenchResult | None) -> str:
    for comparison in confirmation.comparisons if confirmation else ():
        if comparison.metric == search.goal.metric:
            label = METRICS[comparison.metric].label
            return f"{label} {describe_ratio(comparison)} against {comparison.baseline}"
    return "too few samples"


def _summary(search: Search, gain: str, confirmation: BenchResult | None) -> str:
    if search.improved and confirmation:
        sentences = [f"Confirmed {search.winner.name}: {gain}."]
        worse = (c for c in confirmation.comparisons if c.verdict == "worse")
        if costs := ", ".join(f"{METRICS[c.metric].label} {c.ratio:.2f}x" for c in worse):
            sentences.append(f"It costs {costs}; limits.METRIC= bounds that.")
    elif search.change:
        sentences = [f"Keep the baseline. {search.winner.name} was not confirmed: {gain}."]
    else:
        sentences = ["Keep the baseline. No change was ahead of it."]
    samples = search.lab.samples[search.baseline.name]
    if samples and (broken := search.goal.broken_limits(samples)):
        sentences.append(f"The baseline breaks the limit on {', '.join(broken)}.")
    if search.untried:
        sentences.append(f"{len(search.untried)} change(s) were not reached; raise the budget.")
    return " ".join(sentences)
