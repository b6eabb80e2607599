"""`bench`: profiles side by side."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from ortcfg.errors import ArgumentError
from ortcfg.measure.arguments import BENCH, check_arguments
from ortcfg.measure.command import CommandRuns
from ortcfg.measure.experiment import Experiment
from ortcfg.measure.host_lock import host_lock
from ortcfg.measure.lab import Candidate, Lab, Progress, deadline_for
from ortcfg.measure.model_files import models_of
from ortcfg.measure.probe import InputsOfModels
from ortcfg.measure.replay import Replay, script_of
from ortcfg.measure.results import BenchResult
from ortcfg.model.source import ModelLike
from ortcfg.profiles.resolver import ProfileLike, settings_of
from ortcfg.recording.place import held_for_replay
from ortcfg.settings.values import Settings
from ortcfg.support.files import StrPath


def bench(
    model: ModelLike | Sequence[ModelLike] | None = None,
    profiles: Sequence[ProfileLike] = ("stock", "default"),
    *,
    recording: StrPath | None = None,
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
        recording: A folder that `ortcfg record` wrote, to replay in place of `model`, `inputs`,
            `shapes` and `workload`. Each profile is merged with the program's own options.
        inputs: A mapping of names to arrays, a list of those, an .npz or .npy file, or a
            folder of them. For several models, a list with one such item for each. None
            generates them.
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
        FileError: The recording is damaged, or one of its models has changed since.
    """
    arguments = check_arguments(
        BENCH,
        "bench",
        required={"rounds": rounds, "duration": duration, "tolerance": tolerance, "seed": seed},
        optional={"shapes": shapes, "workload": workload, "budget": budget, "timeout": timeout},
    )
    if not isinstance(profiles, list | tuple) or not profiles:
        raise ArgumentError("profiles is a list of one or more profiles, the baseline first.")
    candidates = candidates_of(profiles, config_dir)
    if recording is None:
        models = models_of(model)
        return compare_profiles(
            partial(Experiment, models, candidates, inputs, arguments),
            candidates,
            arguments,
            progress,
        )
    script = script_of(
        recording, candidates, model=model, inputs=inputs, shapes=shapes, workload=workload
    )
    replay = partial(Replay, script, candidates, arguments, with_largest=True)
    with held_for_replay(script.folder):
        return compare_profiles(replay, candidates, arguments, progress)


def bench_command(
    command: Sequence[str],
    profiles: Sequence[ProfileLike],
    arguments: Settings,
    progress: Progress | None,
) -> BenchResult:
    """Run a command to its end under each profile, and compare each with the first.

    Args:
        command: The program and its arguments.
        profiles: The baseline, and then the others.
        arguments: Any of `rounds`, `budget`, `timeout` and `seed`, already checked.
        progress: As for `bench`.
    """
    arguments = arguments.changed({"rounds": 10, "seed": 0}).updated(arguments)
    runs = CommandRuns(command, arguments)
    return compare_profiles(lambda _: runs, candidates_of(profiles, None), arguments, progress)


def compare_profiles(
    begin: Callable[[float], Experiment | Replay | CommandRuns],
    candidates: Sequence[Candidate],
    arguments: Settings,
    progress: Progress | None,
) -> BenchResult:
    """Take the rounds of a `bench`.

    Args:
        begin: Takes the deadline, and gives the sampler.
        candidates: The profiles, the baseline first.
        arguments: The checked `rounds`, `seed` and `budget`.
        progress: As for `bench`.
    """
    with host_lock():
        started = time.monotonic()
        deadline = deadline_for(arguments.get("budget"), started)

        def report_progress(name: str) -> None:
            if progress:
                taken = sum(map(len, lab.samples.values()))
                share_of_samples = taken / (arguments["rounds"] * len(candidates))
                share_of_time = (time.monotonic() - started) / (deadline - started)
                progress(max(share_of_samples, share_of_time), name)

        sampler = begin(deadline)
        lab = Lab(sampler, time.monotonic, deadline, arguments["seed"], report_progress)
        interrupted = False
        try:
            lab.run_rounds(candidates, arguments["rounds"])
        except KeyboardInterrupt:
            interrupted = True
    return sampler.result(lab, candidates, interrupted)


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
