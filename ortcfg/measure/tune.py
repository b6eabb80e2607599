"""`tune`: the best profile for a model that can be confirmed within a budget."""

import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from ortcfg.errors import ArgumentError, MeasurementError
from ortcfg.measure.arguments import TUNE, check_arguments
from ortcfg.measure.bench import candidates_of
from ortcfg.measure.experiment import Experiment
from ortcfg.measure.host_lock import host_lock
from ortcfg.measure.lab import Lab, Progress, deadline_for
from ortcfg.measure.metrics import MODEL_METRICS, OBJECTIVES
from ortcfg.measure.model_files import models_of
from ortcfg.measure.probe import InputsOfModels
from ortcfg.measure.replay import Replay, script_of
from ortcfg.measure.replay_space import ReplaySpace
from ortcfg.measure.sampling import HAS_PSS
from ortcfg.measure.script import Script
from ortcfg.measure.search import Goal, Search
from ortcfg.measure.space import changes_to_try
from ortcfg.measure.tune_result import TuneResult, conclude
from ortcfg.model.source import ModelLike
from ortcfg.profiles.naming import BASELINE, DEFAULT
from ortcfg.profiles.resolver import ProfileLike
from ortcfg.recording.place import held_for_replay
from ortcfg.settings.values import Settings
from ortcfg.support.files import StrPath

__all__ = ["TuneResult", "tune"]

# The seconds of requests in a sample. A percentile needs many requests, and a start needs none.
_DURATIONS = {
    "startup": 0.01,
    "peak_memory": 0.05,
    "retained_memory": 0.05,
    "pss": 0.05,
    "p95": 0.6,
}
_USUAL_DURATION = 0.3
_MEMORY_METRICS = {"peak_memory", "retained_memory", "pss"}


def tune(
    model: ModelLike | Sequence[ModelLike] | None = None,
    profile: ProfileLike = None,
    *,
    recording: StrPath | None = None,
    objective: str = "latency",
    budget: float = 60,
    limits: Mapping[str, float] | None = None,
    inputs: InputsOfModels = None,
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
    """Search for settings that beat a baseline, and confirm the best on fresh samples.

    Args:
        model: A path or bytes. With a list of them, each request runs every model once, in order.
        profile: The baseline, which is anything that `Session` takes. None is `stock`, or
            `default` for a recorded program that opens ortcfg's own classes with that.
        recording: A folder that `ortcfg record` wrote, to replay in place of `model`, `inputs`,
            `shapes` and `workload`. The baseline is then the program's own options and `profile`.
        objective: What to improve: `latency`, `p95`, `throughput`, `cpu`, `memory`,
            `retained_memory` or `startup`.
        budget: The most seconds to take.
        limits: Bounds on other metrics, such as `{"p95": 20}`, in each metric's own unit.
        inputs: A mapping of names to arrays, a list of those, an .npz or .npy file, or a
            folder of them. For several models, a list with one such item for each. None
            generates them.
        shapes: Sizes for the dynamic dimensions of generated inputs, by name.
        workload: Any of `concurrency` (callers in each process), `rate` (requests a second in
            all), `sessions` (copies of each model in a process) and `processes`.
        space: Further values to try, as a list for each setting's key.
        only: The only keys to try.
        lossy: Whether to try settings that change the numbers, within the tolerance.
        fix_shapes: Whether to try fixing the dynamic dimensions at the measured sizes.
        duration: The seconds of requests in each sample. None suits it to objective and budget.
        timeout: The seconds after which a sample counts as hung. None scales it to the model.
        tolerance: A change whose outputs differ from the baseline's by more than this is out.
            A model that is not comparable gets only changes that leave its numbers alone.
        seed: Seeds the generated inputs, and the order of inputs and samples.
        config_dir: The folder that holds your `profile/` folder.
        progress: Called before each sample with the share of the budget spent and the name of
            what is measured next.

    Returns:
        The profile and the evidence for it. If the budget or Ctrl-C ended the search before it
        had an answer, `improved` and `decided` are both False.

    Raises:
        MeasurementError: The baseline failed or got no sample, or the model's file changed.
        FileError: The recording is damaged, or one of its models has changed since.
    """
    arguments = check_arguments(
        TUNE,
        "tune",
        required={"objective": objective, "budget": budget, "tolerance": tolerance, "seed": seed},
        optional={
            "limits": limits,
            "shapes": shapes,
            "workload": workload,
            "only": only,
            "lossy": lossy,
            "fix_shapes": fix_shapes,
            "duration": duration,
            "timeout": timeout,
        },
    )
    script = None
    given = [] if profile is None else candidates_of([profile], config_dir)
    if recording is None:
        models = models_of(model)
    else:
        script = script_of(
            recording,
            given,
            model=model,
            inputs=inputs,
            shapes=shapes,
            workload=workload,
            fix_shapes=fix_shapes or None,
        )
    if profile is None:
        profile = DEFAULT if script and _gets_the_default_profile(script) else BASELINE
    goal, budget = _goal(arguments, script), arguments["budget"]
    if "duration" not in arguments:
        arguments = arguments.changed({"duration": _duration_for(goal, budget)})
    [baseline] = given or candidates_of([profile], config_dir)
    rules = ReplaySpace(script, baseline.settings) if script else None
    with held_for_replay(script.folder) if script else nullcontext(), host_lock():
        started = time.monotonic()
        deadline = deadline_for(budget, started)

        def report_progress(name: str) -> None:
            if progress:
                progress((time.monotonic() - started) / budget, name)

        experiment: Experiment | Replay
        if script and rules:
            changes = rules.changes(goal.metric, arguments, space or {})
            is_about_memory = not _MEMORY_METRICS.isdisjoint([goal.metric, *goal.limits])
            experiment = Replay(
                script,
                [baseline],
                arguments,
                deadline,
                with_largest=is_about_memory,
                must_apply=True,
            )
        else:
            experiment = Experiment(models, [baseline], inputs, arguments, deadline)
            sizes = _fixable_sizes(experiment)
            changes = changes_to_try(baseline.settings, goal.metric, arguments, space or {}, sizes)
        lab = Lab(experiment, time.monotonic, deadline, arguments["seed"], report_progress)
        overhead = time.monotonic() - started
        search = Search(lab, baseline, goal, rules, experiment.can_vouch_for)
        interrupted = False
        try:
            search.run(changes)
        except KeyboardInterrupt:
            interrupted = True
    experiment.files.require_unchanged()
    if failure := lab.failures.get(baseline.name):
        raise MeasurementError(f"The baseline '{baseline.name}' failed: {failure}")
    if not lab.samples[baseline.name] and not interrupted:
        raise MeasurementError(
            "The budget ended before the baseline's first sample. A search takes about sixty "
            "samples, so raise budget=, or lower duration=."
        )
    trials = experiment.result(lab, list(search.tried.values()), interrupted)
    return conclude(search, trials, budget, overhead)


def _gets_the_default_profile(script: Script) -> bool:
    """A program that opens ortcfg's own classes has `default` without `run`, and not `stock`."""
    if script.recording.manifest.profile_words:
        return all(seat.setup.options is None for seat in script.seats)
    return all(seat.setup.report("profile", None) == DEFAULT for seat in script.seats)


def _goal(arguments: Settings, script: Script | None) -> Goal:
    metric, limits = OBJECTIVES[arguments["objective"]], arguments.under("limits")
    if "pss" in limits and not HAS_PSS:
        raise ArgumentError("limits.pss: only Linux reports PSS. Use limits.peak_memory.")
    processes = arguments.get("workload.processes", 1)
    if script:
        if "throughput" in limits:
            raise ArgumentError("limits.throughput: a replay keeps its own pace. Use limits.mean.")
        # In a mix of models, the median call may be that of a model which costs next to nothing.
        metric = "mean" if metric in ("p50", "throughput") else metric
        processes = script.processes
    elif others := limits.keys() - set(MODEL_METRICS):
        raise ArgumentError(f"limits.{min(others)} is for a recording. Use limits.p50.")
    # One process's peak would not show what several gain by sharing their weights.
    if metric == "peak_memory" and processes > 1 and HAS_PSS:
        metric = "pss"
    return Goal(metric, limits, arguments["tolerance"])


def _duration_for(goal: Goal, budget: float) -> float:
    """A small budget gets short samples, because a verdict needs a number of them."""
    wanted = max(_DURATIONS.get(metric, _USUAL_DURATION) for metric in (goal.metric, *goal.limits))
    return min(wanted, budget / 100)


def _fixable_sizes(experiment: Experiment) -> dict[str, int]:
    """The measured sizes of the dimensions that every model knows by name."""
    sizes = experiment.probed.shapes
    for model in experiment.models:
        names = model.dimension_names() or set()
        sizes = {name: size for name, size in sizes.items() if name in names}
    return sizes
