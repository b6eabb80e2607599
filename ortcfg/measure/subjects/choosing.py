"""From the arguments of `bench` and `tune` to their subject and its candidates."""

import os
from collections.abc import Sequence

from ortcfg.errors import ArgumentError
from ortcfg.measure.subjects.model.probe import InputsOfModels
from ortcfg.measure.subjects.model.subject import ModelSubject
from ortcfg.measure.subjects.model_files import models_of
from ortcfg.measure.subjects.replay.schedule import Schedule
from ortcfg.measure.subjects.replay.subject import ReplaySubject
from ortcfg.measure.subjects.subject import Candidate, Subject
from ortcfg.model.source import ModelLike
from ortcfg.profiles.resolver import ProfileLike, settings_of
from ortcfg.recording.reader import read_recording
from ortcfg.settings.values import Settings
from ortcfg.support.files import StrPath


def subject_of(
    candidates: Sequence[Candidate],
    arguments: Settings,
    model: ModelLike | Sequence[ModelLike] | None = None,
    inputs: InputsOfModels = None,
    recording: StrPath | None = None,
    model_dir: StrPath | None = None,
) -> Subject:
    """The models with their inputs, or else the recording."""
    if recording is None:
        if model_dir is not None:
            raise ArgumentError("model_dir= has no effect without recording=.")
        return ModelSubject(models_of(model), inputs, arguments)
    refuse_for_a_program("A recording", arguments, model=model, inputs=inputs)
    profiles = [candidate.settings for candidate in candidates]
    return ReplaySubject(Schedule(read_recording(recording, model_dir), profiles))


def refuse_for_a_program(what: str, arguments: Settings, **others: object) -> None:
    """Raise for an argument that says what a program brings itself. Unset `others` are None."""
    given = [key.partition(".")[0] for key in arguments if arguments[key] is not False]
    needless = [name for name in given if name in ("shapes", "workload", "fix_shapes")]
    for name in (*(name for name, value in others.items() if value is not None), *needless):
        raise ArgumentError(
            f"{what} has its own models, inputs and workload, so it cannot go with {name}."
        )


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
    if isinstance(profile, os.PathLike):
        return str(profile)
    if isinstance(profile, list | tuple):
        return "+".join(map(str, profile))
    return getattr(profile, "name", None) or getattr(profile, "__name__", "custom")
