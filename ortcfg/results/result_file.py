"""A measurement as a file. Every value is checked as it is read, so that none can fail later."""

import json
from pathlib import PureWindowsPath
from typing import Any

from ortcfg.errors import FileError
from ortcfg.recording.fields import Damaged, read_as
from ortcfg.recording.layout import as_data
from ortcfg.results.comparison import ProfileResult
from ortcfg.results.measurement import COMMAND, MODELS, RECORDING, Conditions, Measurement
from ortcfg.support.files import StrPath, read_text

# Fields and metrics may be added within a version. A reader does without those that a file lacks.
FORMAT_VERSION = 2
MAX_RESULT_BYTES = 256 * 2**20
_MAX_SETTING_DEPTH = 20


def result_data(measurement: Measurement, with_samples: bool) -> dict[str, Any]:
    """The content of its file. The medians and the comparisons are there for other tools."""
    shared = measurement.for_sharing()
    data = {"format_version": FORMAT_VERSION, **as_data(shared.conditions)}
    if len(models := shared.conditions.models) == 1:
        data |= {"model": models[0].path, "model_sha256": models[0].sha256}
    profiles = [
        profile._asdict()
        | {"metrics": profile.metrics, "samples": as_data(profile.samples if with_samples else [])}
        for profile in shared.profiles
    ]
    comparisons = [comparison._asdict() for comparison in shared.comparisons]
    return data | {
        "interrupted": shared.interrupted,
        "profiles": profiles,
        "comparisons": comparisons,
    }


def read_result(path: StrPath) -> Measurement:
    text = read_text(path, MAX_RESULT_BYTES)
    try:
        data = read_as(dict[str, Any], json.loads(text), "the file")
        version = read_as(int, data.get("format_version"), "format_version")
        if version > FORMAT_VERSION:
            raise FileError(f"'{path}' has format version {version}. Upgrade ortcfg to read it.")
        profiles = read_as(list[ProfileResult], data.get("profiles"), "profiles")
        _check_profiles(profiles)
        if version < FORMAT_VERSION:
            data = _from_version_1(data, profiles[0])
        interrupted = read_as(bool, data.get("interrupted"), "interrupted")
        return Measurement(read_as(Conditions, data, "the file"), profiles, interrupted)
    except (Damaged, ValueError, RecursionError) as error:
        raise FileError(
            f"'{path}' is not a result file of ortcfg, or is damaged: {error}. "
            "Name a file that bench wrote with output=, or tune with samples=."
        ) from None


def _from_version_1(data: dict[str, Any], baseline: ProfileResult) -> dict[str, Any]:
    """It joined several models by " + ", and told a replay or a command by its workload."""
    model, hashes = (read_as(str, data.get(key), key) for key in ("model", "model_sha256"))
    workload = read_as(dict[str, Any], data.get("workload"), "workload")
    if "command" in workload:
        return data | {"subject": COMMAND, "name": model, "models": [], "workload": None}

    paths = model.split(" + ", hashes.count(" + "))
    pairs = zip(paths, hashes.split(" + "), strict=False)
    name = ", ".join(PureWindowsPath(path).name for path in paths)
    changes = {
        "subject": RECORDING if "description" in workload else MODELS,
        "name": name,
        "models": [{"path": path, "sha256": sha256} for path, sha256 in pairs],
        "runtime_share": workload.get("runtime_share"),
    }
    if "description" in workload:
        notes = read_as(list[str], data.get("input_notes") or [], "input_notes")
        changes["input_notes"] = [f"{workload['description']}.", *notes]
    if baseline.samples and baseline.output_difference is None and not data.get("not_comparable"):
        changes["not_comparable"] = {name: "its outputs vary from run to run"}
    return data | changes


def _check_profiles(profiles: list[ProfileResult]) -> None:
    if not profiles or len({profile.name for profile in profiles}) < len(profiles):
        raise Damaged("'profiles' should hold at least one profile, and no name twice")
    for profile in profiles:
        _require_shallow(profile.settings, _MAX_SETTING_DEPTH)
        if len({sample.round for sample in profile.samples}) < len(profile.samples):
            raise Damaged("a profile has two samples of one round")


def _require_shallow(value: Any, depth: int) -> None:
    if isinstance(value, dict | list):
        if depth == 0:
            raise Damaged(f"settings are nested deeper than the limit of {_MAX_SETTING_DEPTH}")
        for item in value.values() if isinstance(value, dict) else value:
            _require_shallow(item, depth - 1)
