"""`bench`: profiles side by side."""

import ortcfg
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
from ortcfg.measure.bench import bench_command
from ortcfg.measure.results import BenchResult
from ortcfg.profiles.naming import BASELINE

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
    with progress_bar() as progress:
        if request.program:
            result = bench_command(request.program, profiles, request.arguments, progress)
        else:
            result = ortcfg.bench(profiles=profiles, progress=progress, **library_keywords(request))

    files = ResultFiles(request)
    files.write(request.arguments.get("output"), result.save)
    files.write(request.arguments.get("report"), result.save_report)
    view: list[Cell | Table] = [(result.summary, "strong"), "", *table_view(result), *result.notes]
    if request.overrides and len(profiles) > 1:
        view.append("The overrides apply to every profile but the baseline.")
    errors = [*files.errors, *_faults_of(result)]
    notes = result._for_sharing().notes
    data = result.to_dict(samples=False) | {"summary": result.summary, "notes": notes}
    return Outcome(data, [*view, *files.written], errors, status_of(result.interrupted, errors))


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
