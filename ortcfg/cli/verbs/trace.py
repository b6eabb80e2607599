"""`trace`: where a model's time goes."""

from functools import partial

from ortcfg.cli.measuring import refuse_with, require_writable_outputs, status_of
from ortcfg.cli.outcome import Cell, Outcome, Table
from ortcfg.cli.request import Request
from ortcfg.cli.result_files import ResultFiles, text_saver
from ortcfg.measure.subjects.replay.schedule import Schedule
from ortcfg.measure.subjects.subject import Candidate
from ortcfg.measure.tracing.model import trace as trace_model
from ortcfg.measure.tracing.recording import trace_recording
from ortcfg.model.source import Model
from ortcfg.profiles.naming import BASELINE, DEFAULT
from ortcfg.recording.reader import read_recording
from ortcfg.reports.trace import TraceResult

_TRACE_ROWS_SHOWN = 8


def trace(request: Request) -> Outcome:
    """Say where the time of the requested model or recording goes."""
    if "recording" in request.arguments:
        return _trace_recording(request)
    profile, arguments = request.profile(), request.arguments
    require_writable_outputs(request, [profile])
    candidate = Candidate(profile.name or DEFAULT, profile._settings)
    result = trace_model(
        Model.of(arguments["model"]), candidate, arguments.get("inputs"), arguments
    )

    files = ResultFiles(request)
    if "report" in arguments:
        from ortcfg.reports.pages.trace import trace_page  # It needs matplotlib.

        files.write(arguments["report"], text_saver(partial(trace_page, result)))
    view = [(result.summary, "strong"), *_trace_view(result), *files.written]
    return Outcome(result.to_dict(), view, files.errors, status_of(False, files.errors))


def _trace_recording(request: Request) -> Outcome:
    refuse_with("recording=", request, "model", "inputs", "shapes")
    profile, arguments = request.profile(BASELINE), request.arguments
    require_writable_outputs(request, [profile])
    candidate = Candidate(profile.name or BASELINE, profile._settings)
    recording = read_recording(arguments["recording"], arguments.get("model_dir"))
    result = trace_recording(Schedule(recording, [candidate.settings]), candidate, arguments)

    files = ResultFiles(request)
    if "report" in arguments:
        from ortcfg.reports.pages.trace import recording_trace_page  # It needs matplotlib.

        files.write(arguments["report"], text_saver(partial(recording_trace_page, result)))
    costliest = max(result.kinds, key=lambda kind: kind.recorded.share)
    view: list[Cell | Table] = [(result.summary, "strong")]
    if len(result.kinds) > 1:
        view += [
            "",
            f"The tables are of {costliest.recorded.name}. report= and format=json have them all.",
        ]
    view += [*_trace_view(costliest.result), *result.notes, *files.written]
    return Outcome(result.to_dict(), view, files.errors, status_of(False, files.errors))


def _trace_view(result: TraceResult) -> list[Cell | Table]:
    view: list[Cell | Table] = []
    for title, heading, rows in result.breakdowns():
        view += ["", (title, "strong"), Table(heading, rows[:_TRACE_ROWS_SHOWN])]
        if hidden := rows[_TRACE_ROWS_SHOWN:]:
            view.append((f"report= and format=json list {len(hidden)} more.", "quiet"))
    return [*view, "", (result.conditions, "quiet"), *result.notes]
