"""`bench`: profiles side by side."""

import time
from collections.abc import Mapping, Sequence

from ortcfg.errors import ArgumentError
from ortcfg.measure.arguments import BENCH, DEFAULT_TOLERANCE, check_arguments
from ortcfg.measure.bench_result import BenchResult
from ortcfg.measure.contention import Contention
from ortcfg.measure.gate import is_open, require_known_metrics
from ortcfg.measure.host_lock import host_lock
from ortcfg.measure.rounds import Progress, Rounds, deadline_for
from ortcfg.measure.subjects.choosing import candidates_of, subject_of
from ortcfg.measure.subjects.model.probe import InputsOfModels
from ortcfg.measure.subjects.subject import Candidate, Subject
from ortcfg.model.source import ModelLike
from ortcfg.profiles.resolver import ProfileLike
from ortcfg.results.measurement import Measurement
from ortcfg.settings.values import Settings
from ortcfg.support.files import StrPath

_DEFAULTS = {"rounds": 10, "duration": 0.4, "tolerance": DEFAULT_TOLERANCE, "seed": 0}


def bench(
    model: ModelLike | Sequence[ModelLike] | None = None,
    profiles: Sequence[ProfileLike] = ("stock", "default"),
    *,
    recording: StrPath | None = None,
    model_dir: StrPath | None = None,
    inputs: InputsOfModels = None,
    shapes: Mapping[str, int] | None = None,
    workload: Mapping[str, float] | None = None,
    rounds: int = 10,
    duration: float = 0.4,
    budget: float | None = None,
    timeout: float | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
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
        model_dir: The folder that has the recording's models now, if they have moved.
        inputs: A mapping of names to arrays, a list of those, an .npz or .npy file, a
            folder of them, or a recording. For several models, a list with one such item for each.
            None generates them.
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
    subject = subject_of(candidates, arguments, model, inputs, recording, model_dir)
    return BenchResult(compare_profiles(subject, candidates, arguments, progress))


def compare_profiles(
    subject: Subject, candidates: Sequence[Candidate], given: Settings, progress: Progress | None
) -> Measurement:
    """Take the rounds of a `bench`, with the checked arguments that were `given`."""
    arguments = Settings().changed(_DEFAULTS).updated(given)
    gated = arguments.get("fail_on", ())
    require_known_metrics(gated, subject.metrics)
    with subject.held(), host_lock():
        started, contention = time.monotonic(), Contention()
        deadline = deadline_for(arguments.get("budget"), started)

        def report_progress(name: str) -> None:
            if progress:
                taken = sum(map(len, rounds.samples.values()))
                share_of_samples = taken / (arguments["rounds"] * len(candidates))
                share_of_time = (time.monotonic() - started) / (deadline - started)
                progress(min(max(share_of_samples, share_of_time), 1), name)

        subject.start(candidates, arguments, deadline)
        rounds = Rounds(subject, time.monotonic, deadline, arguments["seed"], report_progress)
        interrupted = False
        try:
            rounds.run_rounds(candidates, arguments["rounds"])
            # A gate gets a second helping of rounds where the first cannot rule out a large loss.
            if "rounds" not in given and is_open(rounds.measurement(candidates), gated):
                rounds.run_rounds(candidates, arguments["rounds"])
        except KeyboardInterrupt:
            interrupted = True
        measurement = rounds.measurement(candidates)._replace(interrupted=interrupted)
        return measurement.with_conditions(others_share=contention.others_share())
