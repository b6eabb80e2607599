"""`record`: run a command, keep what it does with the runtime, and say what that shows."""

import os
import re
import shlex
import time
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path

from ortcfg.cli.outcome import Outcome, shown
from ortcfg.cli.outputs import require_free
from ortcfg.cli.request import Request
from ortcfg.cli.result_files import ResultFiles, text_saver
from ortcfg.cli.run import not_started
from ortcfg.errors import ArgumentError, OrtcfgError
from ortcfg.machine.cpus import this_cpu
from ortcfg.plan.guards.machine import missing_folders
from ortcfg.profiles.imposed import Choice
from ortcfg.profiles.profile import Profile
from ortcfg.profiles.resolver import Resolved
from ortcfg.profiles.rules import rules_of
from ortcfg.programs.launcher import environment_with
from ortcfg.programs.recording import folder as recording_folder
from ortcfg.programs.recording.environment import Destination, recording_environment
from ortcfg.programs.recording.layout import SUMMARY, Manifest
from ortcfg.programs.recording.summary import Summary
from ortcfg.programs.recording.supervisor import run_to_end
from ortcfg.settings.values import raise_errors
from ortcfg.version import __version__

_DEFAULT_MAX_SIZE = 256 * 2**20
_MODELS_SHOWN = 12


def record(request: Request) -> Outcome:
    """Record the request's command. Its output and its exit status pass through."""
    if not request.program:
        raise ArgumentError(
            "Give the command after --, as in: ortcfg record output=seen -- python app.py"
        )
    if request.arguments.get("format") == "json":
        raise ArgumentError(
            f"Standard output is the command's, so record takes no format=json. Read {SUMMARY} "
            "in the recording's folder."
        )
    given_folder = request.required("output", "DIR")
    folder = Path(given_folder).absolute()
    profile = request.profile() if request.names or request.overrides else None
    environment = _environment_for(profile)
    manifest = _manifest(request, profile)
    if "report" in request.arguments:
        _require_writable_report(request, folder)
    recording_folder.begin(folder, manifest, request.arguments.get("overwrite", False))

    to = Destination(str(folder), time.perf_counter(), manifest.keep_inputs, manifest.max_size)
    try:
        status = run_to_end(request.program, recording_environment(to, environment))
    except OSError as error:
        recording_folder.discard(folder)
        return not_started(request.program[0], error)
    manifest = manifest._replace(seconds=time.perf_counter() - to.started, status=status)

    # From here on, nothing that fails may take the place of the command's status.
    lines = [""]
    try:
        summary = Summary.of(recording_folder.seal(folder, manifest))
        lines += _summary_lines(summary)
        recording_folder.write_manifest(folder, summary.recording.manifest)
        recording_folder.write_json(folder / SUMMARY, summary.to_dict())
        lines.append("")
        if "report" in request.arguments:
            lines += _write_report(request, summary)
        lines += _next_steps(summary, given_folder)
    except OrtcfgError as error:
        lines.append(f"ortcfg: {error}")
    return Outcome({}, [], lines, status)


def _require_writable_report(request: Request, folder: Path) -> None:
    """Refuse now what would otherwise fail only after the program has run."""
    import_module("ortcfg.measure.drawing")  # This fails without matplotlib.
    recording_folder.require_not_part_of(folder, "report", request.arguments["report"])
    require_free(request._replace(arguments=request.arguments.without(["output"])))


def _write_report(request: Request, summary: Summary) -> list[str]:
    from ortcfg.measure.recording_report import recording_page  # It needs matplotlib.

    files = ResultFiles(request)
    files.write(request.arguments["report"], text_saver(lambda: recording_page(summary)))
    return [*files.written, *files.errors]


def _environment_for(profile: Profile | None) -> Mapping[str, str]:
    if profile is None:
        return os.environ
    raise_errors(missing_folders(profile._settings))
    return environment_with(Choice(Resolved(profile.name, profile._settings)), os.environ)


def _manifest(request: Request, profile: Profile | None) -> Manifest:
    return Manifest(
        ortcfg=__version__,
        command=list(request.program),
        cpu=this_cpu(),
        profile=None if profile is None else profile.name,
        profile_words=list(_profile_words(request)),
        rules=[] if profile is None else [rule.name for rule in rules_of(profile._settings)],
        keep_inputs=request.arguments.get("keep_inputs", True),
        max_size=request.arguments.get("max_size", _DEFAULT_MAX_SIZE),
    )


def _profile_words(request: Request) -> Iterator[str]:
    if request.files.user and request.names:
        yield from ("--config-dir", os.path.relpath(request.files.user.parent))
    if request.names:
        yield f"+profile={shown(request.names if len(request.names) > 1 else request.names[0])}"
    for entry in request.overrides:
        value = "null" if entry.value is None else shown(entry.value)
        if isinstance(entry.value, str) and not re.fullmatch(r"[\w./-]+", value):
            value = "'" + value.replace("'", "\\'") + "'"  # These are Hydra's quotes.
        yield f"{entry.key}={value}"


def _summary_lines(summary: Summary) -> list[str]:
    lines = [f"ortcfg: {summary.answer}"]
    heading, rows = summary.table()
    if rows:
        table = [heading, *rows[:_MODELS_SHOWN]]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines += ["", *("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)]
    if hidden := rows[_MODELS_SHOWN:]:
        lines.append(f"{SUMMARY} lists {len(hidden)} more.")
    if details := [*summary.profile_lines()[:_MODELS_SHOWN], *summary.notes]:
        lines += ["", *details]
    for finding in summary.findings:
        lines += ["", f"{finding.code}: {finding.message}"]
        lines += [f"    {line}" for line in finding.remedy.splitlines()]
    if summary.all_remedies:
        lines += ["", "All of these settings together:", f"    {summary.all_remedies}"]
    if rows and not summary.findings:
        lines += ["", "Found nothing wrong."]
    return lines


def _next_steps(summary: Summary, folder: str) -> list[str]:
    if not any(model.calls for model in summary.usage.models):
        return [f"Wrote {folder}."]
    holding = ", which holds real inputs" if summary.recording.manifest.keep_inputs else ""
    tune = ["ortcfg", "tune", f"recording={folder}", "output=conf/profile/app.yaml"]
    return [f"Wrote {folder}{holding}. To search for the best settings:", f"    {shlex.join(tune)}"]
