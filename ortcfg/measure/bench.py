"""`bench`: profiles side by side."""

import time
from collections.abc import Mapping, Sequence

from ortcfg.errors import ArgumentError
from ortcfg.measure.arguments import BENCH, check_arguments
from ortcfg.measure.experiment import Experiment
from ortcfg.measure.host_lock import host_lock
from ortcfg.measure.lab import Candidate, Lab, Progress, deadline_for
from ortcfg.measure.model_files import models_of
from ortcfg.measure.probe import InputsOfModels
from ortcfg.measure.results import BenchResult
from ortcfg.model.source import ModelLike
from ortcfg.profiles.resolver import ProfileLike, settings_of
from ortcfg.support.files import StrPath


def bench(
    model: ModelLike | Sequence[ModelLike],
    profiles: Sequence[ProfileLike] = ("stock", "default"),
    *,
    inputs: InputsOfModels = None,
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

    Args:
        model: A path or bytes. With a list of them, each request runs every model once, in order.
        profiles: The baseline, and then the others. Each is anything that `Session` takes.
        inputs: A mapping of names to arrays, a list of those, an .npz file or a folder of them.
            For several models, a list with one such item for each. None generates them.
        shapes: Sizes for the dynamic dimensions of generated inputs, by name.
        workload: Any of `concurrency` (callers in each process), `rate` (requests a second in
            all), `sessions` (copies of each model in a process) and `processes`.
        rounds: How many samples to take of each profile.
        duration: The seconds of requests in each sample.
        budget: The most seconds to take in all. None runs every round.
        timeout: The seconds after which a sample counts as hung. None scales it to the model.
        tolerance: The relative difference from the baseline's outputs that is acceptable.
        seed: Seeds the generated inputs, and the order of inputs and samples.
        config_dir: The folder that holds your `profile/` folder.
        progress: Called before each sample with the share done and the profile's name.

    Returns:
        The samples and their comparison. A profile that fails is reported there. After Ctrl-C it
        holds what was measured until then, with `interrupted` set.

    Raises:
        MeasurementError: The baseline could not run the model once.
    """
    arguments = check_arguments(
        BENCH,
        "bench",
        required={"rounds": rounds, "duration": duration, "tolerance": tolerance, "seed": seed},
        optional={"shapes": shapes, "workload": workload, "budget": budget, "timeout": timeout},
    )
    if not isinstance(profiles, list | tuple) or not profiles:
        raise ArgumentError("profiles is a list of one or more profiles, the baseline first.")
    models, candidates = models_of(model), candidates_of(profiles, config_dir)
    with host_lock():
        started = time.monotonic()
        deadline = deadline_for(arguments.get("budget"), started)

        def report_progress(name: str) -> None:
            if progress:
                taken = sum(map(len, lab.samples.values()))
                share_of_samples = taken / (arguments["rounds"] * len(candidates))
                share_of_time = (time.monotonic() - started) / (deadline - started)
                progress(max(share_of_samples, share_of_time), name)

        experiment = Experiment(models, candidates, inputs, arguments, deadline)
        lab = Lab(experiment, time.monotonic, deadline, arguments["seed"], report_progress)
        interrupted = False
        try:
            lab.run_rounds(candidates, arguments["rounds"])
        except KeyboardInterrupt:
            interrupted = True
    return experiment.result(lab, candidates, interrupted)


def candidates_of(profiles: Sequence[ProfileLike], config_dir: StrPath | None) -> list[Candidate]:
    """The settings of each profile, under a name of its own.

    Handlers run here, in the caller's process, so a lambda in a notebook works too.

    Args:
        profiles: Anything that `Session` takes as a profile.
        config_dir: Where to look for the user's profile files.
    """
    candidates: dict[str, Candidate] = {}
    for profile in profiles:
        settings = settings_of(profile, config_dir)
        name, repeat = _name_of(profile), 1
        while name in candidates:
            repeat += 1
            name = f"{_name_of(profile)}#{repeat}"
        candidates[name] = Candidate(name, settings)
    return list(candidates.values())


def _name_of(profile: ProfileLike) -> str:
    if isinstance(profile, str | None):
        return profile or "default"
    if isinstance(profile, list | tuple):
        return "+".join(profile)
    return getattr(profile, "name", None) or getattr(profile, "__name__", "custom")
