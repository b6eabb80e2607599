"""`bench`: profiles side by side."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence

from ortcfg.errors import ArgumentError
from ortcfg.measure.arguments import BENCH, checked
from ortcfg.measure.arrays import InputsLike
from ortcfg.measure.experiment import Experiment, deadline_of
from ortcfg.measure.lab import Candidate, Lab, OutOfTime, Progress
from ortcfg.measure.processes import host_lock
from ortcfg.measure.results import BenchResult
from ortcfg.model.source import Model, ModelLike
from ortcfg.profiles.resolver import ProfileLike, settings_of
from ortcfg.support.files import StrPath


def bench(
    model: ModelLike,
    profiles: Sequence[ProfileLike] = ("stock", "default"),
    *,
    inputs: InputsLike | None = None,
    shapes: Mapping[str, int] | None = None,
    workload: Mapping[str, float] | None = None,
    rounds: int = 10,
    duration: float = 0.4,
    budget: float | None = None,
    timeout: float | None = None,
    tolerance: float = 1e-4,
    seed: int = 0,
    config_dir: StrPath | None = None,
    progress: Progress | None = None,
) -> BenchResult:
    """Measure each profile in fresh processes, and compare it with the first.

    Ctrl-C ends the measuring, and returns what there is with `interrupted` set.
    """
    arguments = checked(
        BENCH,
        "bench",
        "rounds duration tolerance seed",
        shapes=shapes,
        workload=workload,
        rounds=rounds,
        duration=duration,
        budget=budget,
        timeout=timeout,
        tolerance=tolerance,
        seed=seed,
    )
    if not isinstance(profiles, list | tuple) or not profiles:
        raise ArgumentError("profiles is a list of one or more profiles, the baseline first.")
    source, candidates = Model.of(model), candidates_of(profiles, config_dir)
    with host_lock():
        started, deadline = time.monotonic(), deadline_of(arguments.get("budget"))

        def report(name: str) -> None:
            by_count = sum(map(len, lab.samples.values())) / (arguments["rounds"] * len(candidates))
            if progress:
                progress(max(by_count, (time.monotonic() - started) / (deadline - started)), name)

        experiment = Experiment(source, candidates, inputs, arguments, deadline)
        lab = Lab(experiment, time.monotonic, deadline, arguments["seed"], report)
        interrupted = False
        try:
            run_rounds(lab, candidates, arguments["rounds"])
        except KeyboardInterrupt:
            interrupted = True
    return experiment.result(lab, candidates, interrupted)


def run_rounds(lab: Lab, candidates: Sequence[Candidate], rounds: int) -> None:
    """As many whole rounds as there is time for, up to `rounds`."""
    try:
        for _ in range(rounds):
            if lab.affordable(lab.deadline) < sum(c.name not in lab.failures for c in candidates):
                return
            lab.round(candidates)
    except OutOfTime:
        return


def candidates_of(profiles: Sequence[ProfileLike], config_dir: StrPath | None) -> list[Candidate]:
    """Handlers run here, in the caller's process, so a lambda in a notebook works too."""
    candidates, seen = [], Counter[str]()
    for profile in profiles:
        settings = settings_of(profile, config_dir)
        name = _name_of(profile)
        seen[name] += 1
        candidates.append(Candidate(name if seen[name] == 1 else f"{name}#{seen[name]}", settings))
    return candidates


def _name_of(profile: ProfileLike) -> str:
    if isinstance(profile, str | None):
        return profile or "default"
    if isinstance(profile, list | tuple):
        return "+".join(profile)
    return getattr(profile, "name", None) or getattr(profile, "__name__", "custom")
