"""Reading a stored result. Every value is checked here, so that none can fail later."""

import json
from typing import Any, NamedTuple

from ortcfg.errors import FileError
from ortcfg.measure.comparison import ProfileResult
from ortcfg.measure.metrics import Workload
from ortcfg.recording.fields import Damaged, read_as
from ortcfg.support.files import StrPath, read_text

# Fields and metrics may be added within a version. A reader does without those that a file lacks.
FORMAT_VERSION = 1
MAX_RESULT_BYTES = 256 * 2**20

_MAX_SETTING_DEPTH = 20


class StoredResult(NamedTuple):
    """The fields of a `BenchResult` that its file holds. A new one needs a default."""

    model: str
    model_sha256: str
    runtime: str
    cpu: str
    workload: dict[str, Any]
    shapes: dict[str, int]
    assumed_shapes: dict[str, int]
    tolerance: float
    interrupted: bool
    profiles: list[ProfileResult]
    input_notes: list[str] | None = None
    not_comparable: dict[str, str] | None = None


def read_result(path: StrPath) -> dict[str, Any]:
    """The fields of the `BenchResult` that is stored in this file, without those that it lacks."""
    text = read_text(path, MAX_RESULT_BYTES)
    try:
        data = read_as(dict[str, Any], json.loads(text), "the file")
        version = read_as(int, data.get("format_version"), "format_version")
        if version > FORMAT_VERSION:
            raise FileError(f"'{path}' has format version {version}. Upgrade ortcfg to read it.")
        stored: StoredResult = read_as(StoredResult, data, "the file")
        read_as(Workload, stored.workload, "workload")
        _check_profiles(stored.profiles)
    except (Damaged, ValueError, RecursionError) as error:
        raise FileError(
            f"'{path}' is not a result file of ortcfg, or is damaged: {error}. "
            "Name a file that bench wrote with output=, or tune with samples=."
        ) from None
    return {name: value for name, value in stored._asdict().items() if value is not None}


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
