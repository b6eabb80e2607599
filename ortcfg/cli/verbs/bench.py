"""`bench`: profiles side by side."""

from ortcfg.cli.measuring import (
    library_keywords,
    refuse_with,
    require_writable_outputs,
    status_of,
    table_view,
)
from ortcfg.cli.outcome import Cell, Outcome, Table
from ortcfg.cli.request import Request
from ortcfg.cli.result_files import ResultFiles
from ortcfg.cli.terminal import progress_bar
from ortcfg.errors import ArgumentError
from ortcfg.measure.bench import compare_profiles
from ortcfg.measure.bench_result import BenchResult
from ortcfg.measure.gate import faults_of
from ortcfg.measure.subjects.choosing import candidates_of, subject_of
from ortcfg.measure.subjects.command.subject import CommandSubject
from ortcfg.measure.subjects.subject import Subject
from ortcfg.profiles.naming import BASELINE
from ortcfg.reports.notes import notes

_NOT_FOR_A_COMMAND = ("model", "recording", "inputs", "shapes", "workload", "duration", "tolerance")


def bench(request: Request) -> Outcome:
    """Measure the requested profiles, and write the files that were asked for."""
    named = request.arguments.get("profiles", [[BASELINE]])
    selections: list[list[str] | None] = [list(names) for names in named]
    if request.names or "profiles" not in request.arguments:
        selections.append(request.names or None)
    profiles = []
    for index, names in enumerate(selections):
        # With the overrides on both sides, there would be nothing to compare them with.
        is_baseline = index == 0 and len(selections) > 1
        profiles.append(request.load(names, [] if is_baseline else request.overrides))
    if request.program:
        refuse_with("a command", request, *_NOT_FOR_A_COMMAND)
    require_writable_outputs(request, profiles)
    gated = request.arguments.get("fail_on", ())
    if gated and len(profiles) < 2:
        raise ArgumentError("fail_on= compares profiles, so name two: profiles=[OLD,NEW].")
    candidates, keywords = candidates_of(profiles, None), library_keywords(request)
    subject: Subject = CommandSubject(request.program)
    if not request.program:
        given = {key: keywords.get(key) for key in ("model", "inputs", "recording", "model_dir")}
        subject = subject_of(candidates, request.arguments, **given)
    with progress_bar() as progress:
        measurement = compare_profiles(subject, candidates, request.arguments, progress)

    result = BenchResult(measurement)
    files = ResultFiles(request)
    files.write(request.arguments.get("output"), result.save)
    files.write(request.arguments.get("report"), result.save_report)
    view: list[Cell | Table] = [
        (result.summary, "strong"),
        "",
        *table_view(measurement),
        *result.notes,
    ]
    if request.overrides and len(profiles) > 1:
        view.append("The overrides apply to every profile but the baseline.")
    errors = [*files.errors, *faults_of(measurement, gated)]
    data = result.to_dict(samples=False) | {
        "summary": result.summary,
        "notes": notes(measurement.for_sharing()),
    }
    return Outcome(data, [*view, *files.written], errors, status_of(result.interrupted, errors))
