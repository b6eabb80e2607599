"""What `bench`, `tune` and `trace` share."""

import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import ortcfg
from ortcfg.cli.outcome import INTERRUPTED, Cell, Table
from ortcfg.cli.outputs import require_free
from ortcfg.cli.request import Request
from ortcfg.errors import ArgumentError
from ortcfg.model.source import Model
from ortcfg.recording.folder import require_not_part_of
from ortcfg.recording.reader import read_recording
from ortcfg.reports.comparison import metric_table
from ortcfg.reports.notes import conditions_line
from ortcfg.results.measurement import Measurement

# The library functions take all the other arguments, under the same names.
_COMMAND_LINE_ONLY = (
    "profiles",
    "output",
    "samples",
    "report",
    "overwrite",
    "format",
    "config_dir",
)


def refuse_with(subject: str, request: Request, *sections: str) -> None:
    for key in request.arguments:
        if key.partition(".")[0] in sections:
            raise ArgumentError(f"{key}= has no effect with {subject}. Remove one of the two.")


def require_writable_outputs(request: Request, profiles: Sequence[ortcfg.Profile]) -> None:
    """Refuse now what would otherwise fail only after the measuring."""
    request.refuse_without("recording", "model_dir")
    if "recording" in request.arguments:
        refuse_with("recording=", request, "model", "inputs", "shapes", "workload")
        models = _files_of(request.arguments["recording"])
        _keep_out_of_the_recording(request)
    elif request.program:
        models = []
    else:
        models = _as_list(
            request.required("model", "FILE.onnx, recording=DIR, or a command after --")
        )
    for model in models or [None]:
        for inputs in _as_list(request.arguments.get("inputs")):
            single = request.arguments.changed({"model": model, "inputs": inputs})
            opened = None if model is None else Model.of(model)
            require_free(request._replace(arguments=single), opened, profiles)
    if "report" in request.arguments:
        import_module("ortcfg.reports.pages.drawing")  # This fails without matplotlib.


def _files_of(recording: str) -> list[Any]:
    """The recording's model files. One that is gone is reported later, in better words."""
    paths = {setup.path for setup in read_recording(recording).setups}
    return [path for path in paths if path and os.path.isfile(path) and os.path.getsize(path)]


def _keep_out_of_the_recording(request: Request) -> None:
    for key in ("output", "samples", "report"):
        if key in request.arguments:
            require_not_part_of(Path(request.arguments["recording"]), key, request.arguments[key])


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, tuple) else [value]


def library_keywords(request: Request) -> dict[str, Any]:
    """The library's keyword arguments: `workload.rate=2` becomes `workload={"rate": 2}`."""
    keywords: dict[str, Any] = {}
    for key, value in request.arguments.items():
        section, _, name = key.partition(".")
        if name:
            keywords.setdefault(section, {})[name] = value
        elif key not in _COMMAND_LINE_ONLY:
            keywords[key] = value
    if isinstance(keywords.get("inputs"), tuple) and not isinstance(keywords.get("model"), tuple):
        raise ArgumentError(
            "inputs=[...] has an item for each of several models. "
            "For one model, put the files in a folder, and name that."
        )
    return keywords


def table_view(measurement: Measurement) -> list[Cell | Table]:
    table = metric_table(measurement)
    view: list[Cell | Table] = []
    if table.rows:
        view.append(Table(table.heading, table.rows))
    if table.folded:
        view.append((table.folded_line(), "quiet"))
    return [*view, (conditions_line(measurement.conditions), "quiet")]


def status_of(interrupted: bool, errors: Sequence[str]) -> int:
    if interrupted:
        return INTERRUPTED
    return 1 if errors else 0
