"""`bench`, `tune` and `trace`."""

import os
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import ortcfg
from ortcfg.cli.outcome import INTERRUPTED, Cell, Outcome, Table
from ortcfg.cli.outputs import require_free
from ortcfg.cli.request import Request
from ortcfg.cli.result_files import ResultFiles, text_saver
from ortcfg.cli.terminal import progress_bar
from ortcfg.errors import ArgumentError
from ortcfg.measure.answer import metric_table
from ortcfg.measure.bench import bench_command
from ortcfg.measure.lab import Candidate
from ortcfg.measure.metrics import counted
from ortcfg.measure.replay import script_of
from ortcfg.measure.results import BenchResult
from ortcfg.measure.trace import trace as trace_model
from ortcfg.measure.trace_recording import trace_recording
from ortcfg.measure.trace_result import TraceResult
from ortcfg.model.source import Model
from ortcfg.profiles.files import GROUP
from ortcfg.profiles.loading import BASELINE, DEFAULT
from ortcfg.recording.folder import require_not_part_of
from ortcfg.recording.pasting import path_override, shell_line
from ortcfg.recording.place import held_for_replay
from ortcfg.recording.reader import read_manifest, read_recording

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
_NOT_FOR_A_COMMAND = ("model", "recording", "inputs", "shapes", "workload", "duration", "tolerance")
_TRACE_ROWS_SHOWN = 8


def bench(request: Request) -> Outcome:
    """Measure the requested profiles, and write the files that were asked for."""
    selections = [list(names) for names in request.arguments.get("profiles", [[BASELINE]])]
    if request.names or "profiles" not in request.arguments:
        selections.append(request.names or [DEFAULT])
    profiles = []
    for index, names in enumerate(selections):
        # With the overrides on both sides, there would be nothing to compare them with.
        is_baseline = index == 0 and len(selections) > 1
        profiles.append(request.load(names, [] if is_baseline else request.overrides))
    if request.program:
        _refuse_with("a command", request, *_NOT_FOR_A_COMMAND)
    _require_writable_outputs(request, profiles)
    with progress_bar() as progress:
        if request.program:
            result = bench_command(request.program, profiles, request.arguments, progress)
        else:
            result = ortcfg.bench(profiles=profiles, progress=progress, **_keywords(request))

    files = ResultFiles(request)
    files.write(request.arguments.get("output"), result.save)
    files.write(request.arguments.get("report"), result.save_report)
    view: list[Cell | Table] = [(result.summary, "strong"), "", *_table_view(result), *result.notes]
    if request.overrides and len(profiles) > 1:
        view.append("The overrides apply to every profile but the baseline.")
    errors = [*files.errors, *_faults_of(result)]
    notes = result._for_sharing().notes
    data = result.to_dict(samples=False) | {"summary": result.summary, "notes": notes}
    return Outcome(data, [*view, *files.written], errors, _status(result.interrupted, errors))


def _faults_of(result: BenchResult) -> list[str]:
    """The reasons for which a script must not go on after this result."""
    faults = []
    if not result.profiles[0].samples:
        faults.append("The baseline has no sample, so nothing was compared.")
    for profile in result.profiles:
        if profile.failure:
            faults.append(f"{profile.name} failed: {profile.failure}")
        if (profile.output_difference or 0) > result.tolerance:
            faults.append(result._difference_of(profile))
    return faults


def tune(request: Request) -> Outcome:
    """Search from the requested profile, and write a profile if the search reached an answer."""
    baseline = request.profile(BASELINE)
    _require_writable_outputs(request, [baseline])
    output, samples = request.arguments.get("output"), request.arguments.get("samples")
    if output and output.lower().endswith(".json"):
        if samples:
            raise ArgumentError("With samples=, output= is the profile: name a .yaml file.")
        output, samples = None, output
    # The library knows best what the baseline is when none is named.
    profile = baseline if request.names or request.overrides else None
    with progress_bar() as progress:
        result = ortcfg.tune(profile=profile, progress=progress, **_keywords(request))

    trials, confirmation = result.trials, result.confirmation
    evidence, notable = result._evidence(), result._notable_trials()
    page = partial((evidence or trials)._page, result.summary, notable._for_sharing().notes)
    files = ResultFiles(request)
    if result.decided:
        files.write(output, result.profile.save)
    files.write(samples, trials.save)
    files.write(request.arguments.get("report"), text_saver(page))
    view: list[Cell | Table] = [(result.summary, "better" if result.improved else "strong"), ""]
    view += _table_view(evidence) if evidence else [(trials._conditions(), "quiet")]
    view += [f"Tried {counted(len(trials.profiles) - 1, 'change')}.", *notable.notes]
    view += files.written
    if result.improved and (not output or files.errors):
        view += ["", result.profile._yaml().rstrip()]
    if result.improved and output and not files.errors and "recording" in request.arguments:
        view += _how_to_use(Path(output), request.arguments["recording"])
    errors = list(files.errors)
    if not result.decided:
        errors.append("The search is undecided, so no profile was written.")
    data = {
        "improved": result.improved,
        "decided": result.decided,
        "settings": result.profile._settings.plain(),
        "summary": result.summary,
        "comparisons": [c._asdict() for c in confirmation.comparisons] if confirmation else [],
        "not_comparable": trials.not_comparable,
        "notes": trials._for_sharing().notes,
    }
    return Outcome(data, view, errors, _status(trials.interrupted, errors))


def _how_to_use(profile_file: Path, recording: str) -> list[str]:
    if profile_file.parent.name != GROUP:
        return [f"To use it, move it to conf/{GROUP}/, and give ortcfg run --config-dir conf."]
    folder = str(profile_file.parent.parent)
    if folder.startswith("-"):  # It would be taken for a flag.
        folder = os.path.join(os.curdir, folder)
    words = ["--config-dir", folder, path_override("+profile", profile_file.stem)]
    command = ["ortcfg", "run", *words, "--", *read_manifest(Path(recording)).command]
    return ["To use it:", f"    {shell_line(command)}"]


def trace(request: Request) -> Outcome:
    """Say where the time of the requested model or recording goes."""
    if "recording" in request.arguments:
        return _trace_recording(request)
    profile, arguments = request.profile(), request.arguments
    _require_writable_outputs(request, [profile])
    candidate = Candidate(profile.name or DEFAULT, profile._settings)
    result = trace_model(
        Model.of(arguments["model"]), candidate, arguments.get("inputs"), arguments
    )

    files = ResultFiles(request)
    if "report" in arguments:
        from ortcfg.measure.trace_report import trace_page  # It needs matplotlib.

        files.write(arguments["report"], text_saver(partial(trace_page, result)))
    view = [(result.summary, "strong"), *_trace_view(result), *files.written]
    return Outcome(result.to_dict(), view, files.errors, _status(False, files.errors))


def _trace_recording(request: Request) -> Outcome:
    _refuse_with("recording=", request, "model", "inputs", "shapes")
    profile, arguments = request.profile(BASELINE), request.arguments
    _require_writable_outputs(request, [profile])
    candidate = Candidate(profile.name or BASELINE, profile._settings)
    script = script_of(arguments["recording"], [candidate])
    with held_for_replay(script.folder):
        result = trace_recording(script, candidate, arguments)

    files = ResultFiles(request)
    if "report" in arguments:
        from ortcfg.measure.trace_report import recording_trace_page  # It needs matplotlib.

        files.write(arguments["report"], text_saver(partial(recording_trace_page, result)))
    costliest = result.models[0]
    view: list[Cell | Table] = [(result.summary, "strong")]
    if len(result.models) > 1:
        view += ["", f"The tables are of {costliest.name}. report= and format=json have them all."]
    view += [*_trace_view(costliest.result), *result.notes, *files.written]
    return Outcome(result.to_dict(), view, files.errors, _status(False, files.errors))


def _trace_view(result: TraceResult) -> list[Cell | Table]:
    view: list[Cell | Table] = []
    for title, heading, rows in result.breakdowns():
        view += ["", (title, "strong"), Table(heading, rows[:_TRACE_ROWS_SHOWN])]
        if hidden := rows[_TRACE_ROWS_SHOWN:]:
            view.append((f"report= and format=json list {len(hidden)} more.", "quiet"))
    return [*view, "", (result.conditions, "quiet"), *result.notes]


def _refuse_with(subject: str, request: Request, *sections: str) -> None:
    for key in request.arguments:
        if key.partition(".")[0] in sections:
            raise ArgumentError(f"{key}= has no effect with {subject}. Remove one of the two.")


def _require_writable_outputs(request: Request, profiles: Sequence[ortcfg.Profile]) -> None:
    """Refuse now what would otherwise fail only after the measuring."""
    if "recording" in request.arguments:
        _refuse_with("recording=", request, "model", "inputs", "shapes", "workload")
        models = _files_of(request.arguments["recording"])
        _keep_out_of_the_recording(request)
    elif request.program:
        models = []
    else:
        models = _as_list(request.required("model", "FILE.onnx, or recording=DIR"))
    for model in models or [None]:
        for inputs in _as_list(request.arguments.get("inputs")):
            single = request.arguments.changed({"model": model, "inputs": inputs})
            opened = None if model is None else Model.of(model)
            require_free(request._replace(arguments=single), opened, profiles)
    if "report" in request.arguments:
        import_module("ortcfg.measure.drawing")  # This fails without matplotlib.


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


def _keywords(request: Request) -> dict[str, Any]:
    """The library's keyword arguments: `workload.rate=2` becomes `workload={"rate": 2}`."""
    keywords: dict[str, Any] = {}
    for key, value in request.arguments.items():
        section, _, name = key.partition(".")
        if name:
            keywords.setdefault(section, {})[name] = value
        elif key not in _COMMAND_LINE_ONLY:
            keywords[key] = value
    if isinstance(keywords.get("inputs"), tuple) and not isinstance(keywords["model"], tuple):
        raise ArgumentError(
            "inputs=[...] has an item for each of several models. "
            "For one model, put the files in a folder, and name that."
        )
    return keywords


def _table_view(result: BenchResult) -> list[Cell | Table]:
    table = metric_table(result.profiles)
    view: list[Cell | Table] = []
    if table.rows:
        view.append(Table(table.heading, table.rows))
    if table.folded:
        view.append((table.folded_line(), "quiet"))
    return [*view, (result._conditions(), "quiet")]


def _status(interrupted: bool, errors: Sequence[str]) -> int:
    if interrupted:
        return INTERRUPTED
    return 1 if errors else 0
