"""Reading a stored result. Every value is checked here, so that none can fail later."""

import json
from typing import Any

from ortcfg.errors import FileError
from ortcfg.measure.comparison import ProfileResult
from ortcfg.measure.metrics import Sample
from ortcfg.support.files import StrPath, read_text

# Fields and metrics may be added within a version. A reader does without those that a file lacks.
FORMAT_VERSION = 1
MAX_RESULT_BYTES = 256 * 2**20

_LARGEST_NUMBER = 1e15  # far above any measurement, and far below where a ratio would overflow
_MAX_SETTING_DEPTH = 20
_TYPE_NAMES = {dict: "an object", list: "a list", str: "text", bool: "true or false"}


def read_result(path: StrPath) -> dict[str, Any]:
    """The fields of the `BenchResult` that is stored in this file."""
    text = read_text(path, MAX_RESULT_BYTES)
    try:
        data = _typed(json.loads(text), dict, "the whole file")
        version = _whole_number(data.get("format_version"), "format_version")
        if version > FORMAT_VERSION:
            raise FileError(f"'{path}' has format version {version}. Upgrade ortcfg to read it.")
        return _fields(data)
    except (ValueError, RecursionError) as error:
        raise FileError(
            f"'{path}' is not a result file of ortcfg, or is damaged: {error}. "
            "Name a file that bench wrote with output=, or tune with samples=."
        ) from None


def _fields(data: dict[str, Any]) -> dict[str, Any]:
    fields = {
        name: _typed(data.get(name), str, name)
        for name in ("model", "model_sha256", "runtime", "cpu")
    }
    for name in ("shapes", "assumed_shapes"):
        sizes = _typed(data.get(name), dict, name)
        fields[name] = {key: _whole_number(sizes[key], f"{name}.{key}") for key in sizes}
    workload = _typed(data.get("workload"), dict, "workload")
    for name in ("concurrency", "sessions", "processes"):
        _whole_number(workload.get(name, 1), f"workload.{name}")
    if workload.get("rate") is not None:
        _number(workload["rate"], "workload.rate")
    profiles = [_profile(item) for item in _typed(data.get("profiles"), list, "profiles")]
    if not profiles or len({profile.name for profile in profiles}) < len(profiles):
        raise ValueError("profiles should hold at least one profile, and no name twice")
    notes = _typed(data.get("input_notes", []), list, "input_notes")
    return fields | {
        "workload": workload,
        "tolerance": _number(data.get("tolerance"), "tolerance"),
        "interrupted": _typed(data.get("interrupted"), bool, "interrupted"),
        "profiles": profiles,
        "input_notes": [_typed(note, str, "each of input_notes") for note in notes],
    }


def _profile(item: Any) -> ProfileResult:
    data = _typed(item, dict, "each profile")
    settings = _typed(data.get("settings"), dict, "a profile's settings")
    _require_shallow(settings, _MAX_SETTING_DEPTH)
    samples = [_sample(item) for item in _typed(data.get("samples"), list, "a profile's samples")]
    if len({sample.round for sample in samples}) < len(samples):
        raise ValueError("a profile has two samples of one round")
    failure, difference = data.get("failure"), data.get("output_difference")
    return ProfileResult(
        name=_typed(data.get("name"), str, "a profile's name"),
        settings=settings,
        samples=samples,
        failure=None if failure is None else _typed(failure, str, "failure"),
        output_difference=None if difference is None else _number(difference, "output_difference"),
    )


def _sample(item: Any) -> Sample:
    data = _typed(item, dict, "each sample")
    metrics = _typed(data.get("metrics"), dict, "a sample's metrics")
    latencies = _typed(data.get("latencies"), list, "a sample's latencies")
    return Sample(
        round=_whole_number(data.get("round"), "a sample's round"),
        metrics={name: _number(value, f"the metric {name}") for name, value in metrics.items()},
        latencies=[_number(value, "each latency") for value in latencies],
    )


def _typed(value: Any, expected: type, what: str) -> Any:
    if not isinstance(value, expected):
        raise ValueError(f"{what} should be {_TYPE_NAMES[expected]}")
    return value


def _number(value: Any, what: str) -> float:
    if type(value) not in (int, float) or not 0 <= value <= _LARGEST_NUMBER:
        raise ValueError(f"{what:.100} should be a number from 0 to {_LARGEST_NUMBER:g}")
    return value  # type: ignore[no-any-return]


def _whole_number(value: Any, what: str) -> int:
    if _number(value, what) % 1:
        raise ValueError(f"{what:.100} should be a whole number")
    return int(value)


def _require_shallow(value: Any, depth: int) -> None:
    if isinstance(value, dict | list):
        if depth == 0:
            raise ValueError(f"settings are nested deeper than the limit of {_MAX_SETTING_DEPTH}")
        for item in value.values() if isinstance(value, dict) else value:
            _require_shallow(item, depth - 1)
