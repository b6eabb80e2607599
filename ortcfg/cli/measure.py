"""`bench`, `tune` and `trace`."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any

import ortcfg
from ortcfg.cli.outcome import INTERRUPTED, Cell, Outcome, Table
from ortcfg.cli.outputs import require_free
from ortcfg.cli.request import Request
from ortcfg.cli.result_files import ResultFiles, text_saver
from ortcfg.cli.terminal import progress_bar
from ortcfg.errors import ArgumentError
from ortcfg.measure.answer import metric_table
from ortcfg.measure.lab import Candidate
from ortcfg.measure.metrics import counted
from ortcfg.measure.results import BenchResult
from ortcfg.measure.trace import trace as trace_model
from ortcfg.model.source import Model
from ortcfg.profiles.loading import BASELINE, DEFAULT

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
    _require_writable_outputs(request, profiles)
    with progress_bar() as progress:
        result = ortcfg.bench(profiles=profiles, progress=progress, **_keywords(request))

    files = ResultFiles(request)
    files.write(request.arguments.get("output"), result.save)
    files.write(request.arguments.get("report"), result.save_report)
    view: list[Cell | Table] = [(result.summary, "strong"), "", *_table_view(result), *result.notes]
    if request.overrides and len(profiles) > 1:
        view.append("The overrides apply to every profile but the baseline.")
    errors, baseline = list(files.errors), result.profiles[0]
    if not baseline.samples:
        errors.append("The baseline has no sample, so nothing was compared.")
    elif baseline.failure:
        errors.append(f"The measurement is incomplete. The baseline failed: {baseline.failure}")
    data = result.to_dict(samples=False) | {"summary": result.summary, "notes": result.notes}
    return Outcome(data, [*view, *files.written], errors, _status(result.interrupted, errors))


def tune(request: Request) -> Outcome:
    """Search from the requested profile, and write a profile if the search reached an answer."""
    baseline = request.profile(BASELINE)
    _require_writable_outputs(request, [baseline])
    output, samples = request.arguments.get("output"), request.arguments.get("samples")
    if output and output.lower().endswith(".json"):
        if samples:
            raise ArgumentError("With samples=, output= is the profile: name a .yaml file.")
        output, samples = None, output
    with progress_bar() as progress:
        result = ortcfg.tune(profile=baseline, progress=progress, **_keywords(request))

    trials, confirmation = result.trials, result.confirmation
    evidence, notes = result._evidence(), result._main_notes()
    page = partial((evidence or trials)._page, result.summary, notes)
    files = ResultFiles(request)
    if result.decided:
        files.write(output, result.profile.save)
    files.write(samples, trials.save)
    files.write(request.arguments.get("report"), text_saver(page))
    view: list[Cell | Table] = [(result.summary, "better" if result.improved else "strong"), ""]
    view += _table_view(evidence) if evidence else [(trials._conditions(), "quiet")]
    view += [f"Tried {counted(len(trials.profiles) - 1, 'change')}.", *notes, *files.written]
    if result.improved and (not output or files.errors):
        view += ["", result.profile._yaml().rstrip()]
    errors = list(files.errors)
    if not result.decided:
        errors.append("The search is undecided, so no profile was written.")
    data = {
        "improved": result.improved,
        "decided": result.decided,
        "settings": result.profile._settings.plain(),
        "summary": result.summary,
        "comparisons": [c._asdict() for c in confirmation.comparisons] if confirmation else [],
        "notes": trials.notes,
    }
    return Outcome(data, view, errors, _status(trials.interrupted, errors))


def trace(request: Request) -> Outcome:
    """Say where the requested model's time goes."""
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
    view: list[Cell | Table] = [(result.summary, "strong")]
    for title, heading, rows in result.breakdowns():
        view += ["", (title, "strong"), Table(heading, rows[:_TRACE_ROWS_SHOWN])]
        if hidden := rows[_TRACE_ROWS_SHOWN:]:
            view.append((f"report= and format=json list {len(hidden)} more.", "quiet"))
    view += ["", (result.conditions, "quiet"), *result.notes, *files.written]
    return Outcome(result.to_dict(), view, files.errors, _status(False, files.errors))


def _require_writable_outputs(request: Request, profiles: Sequence[ortcfg.Profile]) -> None:
    """Refuse now what would otherwise fail only after the measuring."""
    models = _as_list(request.required("model", "FILE.onnx"))
    for model in models:
        for inputs in _as_list(request.arguments.get("inputs")):
            single = request.arguments.changed({"model": model, "inputs": inputs})
            require_free(request._replace(arguments=single), Model.of(model), profiles)
    if "report" in request.arguments:
        import_module("ortcfg.measure.drawing")  # This fails without matplotlib.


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
            "For one model, put the .npz files in a folder, and name that."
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
