"""`tune`: the best profile that can be confirmed within a budget."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from ortcfg.errors import ArgumentError
from ortcfg.measure.arguments import DEFAULT_TOLERANCE, TUNE, check_arguments
from ortcfg.measure.host_lock import host_lock
from ortcfg.measure.rounds import Progress
from ortcfg.measure.subjects.choosing import candidates_of, refuse_for_a_program, subject_of
from ortcfg.measure.subjects.model.probe import InputsOfModels
from ortcfg.measure.tuning.choices import asked_changes
from ortcfg.measure.tuning.result import TuneResult
from ortcfg.measure.tuning.tuner import Tuner
from ortcfg.measure.tuning.variants import require_quantizer
from ortcfg.model.source import ModelLike
from ortcfg.profiles.resolver import ProfileLike
from ortcfg.support.files import StrPath

__all__ = ["TuneResult", "tune"]


def tune(
    model: ModelLike | Sequence[ModelLike] | None = None,
    profile: ProfileLike = None,
    *,
    command: Sequence[StrPath] | None = None,
    confirm: str | None = None,
    recording: StrPath | None = None,
    model_dir: StrPath | None = None,
    objective: str = "latency",
    budget: float = 60,
    limits: Mapping[str, float] | None = None,
    inputs: InputsOfModels = None,
    shapes: Mapping[str, int] | None = None,
    workload: Mapping[str, float] | None = None,
    space: Mapping[str, Any] | None = None,
    only: Sequence[str] | None = None,
    lossy: bool = False,
    quantize: bool = False,
    fix_shapes: bool = False,
    duration: float | None = None,
    timeout: float | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    seed: int = 0,
    config_dir: StrPath | None = None,
    progress: Progress | None = None,
) -> TuneResult:
    """Search for settings that beat a baseline, and confirm the best on fresh samples.

    Args:
        model: A path or bytes. With a list of them, each request runs every model once, in order.
        profile: The baseline, which is anything that `Session` takes. None is `stock`, or
            `default` for a recorded program that opens ortcfg's own classes with that.
        command: A program and its arguments, in place of `model`. It is recorded, and then run
            many times with no standard input, to confirm the winner.
        confirm: "replay" confirms on the recording, so that `command` runs only once.
        recording: A folder that `ortcfg record` wrote, to replay in place of `model`, `inputs`,
            `shapes` and `workload`. The baseline is then the program's own options and `profile`.
        model_dir: The folder that has the recording's models now, if they have moved.
        objective: What to improve: `latency`, `p95`, `throughput`, `cpu`, `memory`,
            `retained_memory` or `startup`.
        budget: The most seconds to take.
        limits: Bounds on other metrics, such as `{"p95": 20}`, in each metric's own unit.
        inputs: A mapping of names to arrays, a list of those, an .npz or .npy file, a
            folder of them, or a recording. For several models, a list with one such item for each.
            None generates them.
        shapes: Sizes for the dynamic dimensions of generated inputs, by name.
        workload: Any of `concurrency` (callers in each process), `rate` (requests a second in
            all), `sessions` (copies of each model in a process) and `processes`.
        space: Further values to try, as a list for each setting's key.
        only: The only keys to try.
        lossy: Whether to try settings that change the numbers, within the tolerance.
        quantize: Whether to try 8-bit variants of the costliest models too. It implies `lossy`,
            and needs the `quantize` extra. Saving the profile writes their files beside it.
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
        MeasurementError: The baseline or the command failed, or a model's file changed.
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
            "quantize": quantize,
            "confirm": confirm,
            "fix_shapes": fix_shapes,
            "duration": duration,
            "timeout": timeout,
        },
    )
    asked = asked_changes(space or {}, arguments)
    if quantize:
        require_quantizer()
    named = [] if profile is None else candidates_of([profile], config_dir)
    if command is None and confirm == "command":
        raise ArgumentError("confirm=command needs the command: give it after --.")
    if command is not None:
        refuse_for_a_program(
            "A command",
            arguments,
            model=model,
            inputs=inputs,
            recording=recording,
            model_dir=model_dir,
        )
        words = _words_of(command)

    with ExitStack() as stack:
        stack.enter_context(host_lock())
        tuner = Tuner(stack, arguments, asked, progress)
        if command is None:
            subject = subject_of(named, arguments, model, inputs, recording, model_dir)
        else:
            subject = tuner.record(words, named[0] if named else None)
        [baseline] = named or candidates_of([subject.own_profile], config_dir)
        return tuner.search(subject, baseline)


def _words_of(command: Sequence[StrPath]) -> list[str]:
    is_a_list = isinstance(command, list | tuple) and all(
        isinstance(w, str | os.PathLike) for w in command
    )
    words = [os.fspath(word) for word in command] if is_a_list else []
    if not words or not words[0] or any("\0" in word for word in words):
        raise ArgumentError(
            "command is a list of a program and its arguments, as ['python', 'app.py']."
        )
    return words
