"""`record`: run a command, keep what it does with the runtime, and say what that shows."""

import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path

from ortcfg.cli.declarations import VERBS
from ortcfg.cli.endings import shell_status
from ortcfg.cli.outcome import Outcome
from ortcfg.cli.outputs import require_free
from ortcfg.cli.request import Request
from ortcfg.cli.result_files import ResultFiles, text_saver
from ortcfg.cli.streams import inherited_descriptors
from ortcfg.cli.verb import COMMON
from ortcfg.cli.verbs.run import not_started
from ortcfg.errors import ArgumentError, OrtcfgError
from ortcfg.launch import execution
from ortcfg.launch.environment import environment_with
from ortcfg.launch.launcher import launch_of
from ortcfg.machine.cpus import this_cpu
from ortcfg.machine.processor import features_checksum
from ortcfg.profiles.profile import Profile
from ortcfg.profiles.resolved import Resolved
from ortcfg.profiles.rules import rules_of
from ortcfg.recording import folder as recording_folder
from ortcfg.recording.environment import Destination, recording_environment
from ortcfg.recording.findings.listing import CODES
from ortcfg.recording.layout import DEFAULT_MAX_SIZE, SUMMARY, Manifest
from ortcfg.recording.pasting import path_override, shell_line
from ortcfg.recording.place import Place
from ortcfg.recording.summary import Summary
from ortcfg.reports.recording import terminal_lines
from ortcfg.reports.words import shown
from ortcfg.support.files import is_stream
from ortcfg.support.spelling import did_you_mean
from ortcfg.version import __version__

_STANDARD_ERROR = 2


def record(request: Request) -> Outcome:
    """Record a command. Its status passes through, and is negative for a death by a signal."""
    if not request.program or not request.program[0]:
        raise ArgumentError(
            "Give the command after --, as in: ortcfg record output=seen -- python app.py"
        )
    if request.arguments.get("format") == "json":
        raise ArgumentError(
            f"Standard output is the command's, so record takes no format=json. Read {SUMMARY} "
            "in the recording's folder."
        )
    given_folder, unwanted = request.required("output", "DIR"), _unwanted_codes(request)
    folder = Path(given_folder).absolute()
    profile = request.profile() if request.names or request.overrides else None
    native = request.arguments.get("native", True)
    environment = _environment_for(profile, native)
    manifest = _manifest(request, profile)
    if "report" in request.arguments:
        _require_writable_report(request, folder)

    with ExitStack() as stack:
        place = stack.enter_context(Place(folder, request.arguments.get("overwrite", False)))
        recording_folder.begin(place.draft, manifest)
        started = time.perf_counter()
        to = Destination(str(place.draft), started, manifest.keep_inputs, manifest.max_size)
        running = _run_to_end(request, recording_environment(to, environment, native))
        try:
            status, cpu_seconds = stack.enter_context(running)
        except OSError as error:
            place.discard()
            return not_started(request.program[0], error)
        seconds = time.perf_counter() - started
        manifest = manifest._replace(
            seconds=seconds, status=shell_status(status), cpu_seconds=cpu_seconds
        )

        # From here on, nothing that fails may take the place of the command's status.
        said, gate = [""], ["fail_on: there is no summary to judge."] if unwanted else []
        try:
            summary = Summary.of(recording_folder.seal(place.draft, manifest))
            said += [*terminal_lines(summary), ""]
            gate = _reasons_to_fail(summary, unwanted)
            recording_folder.write_manifest(place.draft, summary.recording.manifest)
            recording_folder.write_json(place.draft / SUMMARY, summary.to_dict())
            if place.replaces and status and not summary.usage.models:
                place.discard()
                said.append(f"The earlier recording in {given_folder} stays as it was.")
                return Outcome({}, [], said, status)
            place.publish(summary.recording)
            if "report" in request.arguments:
                said += _write_report(request, summary)
            said += _next_steps(summary, given_folder)
        except OrtcfgError as error:
            said.append(f"ortcfg: {error}")
        return Outcome({}, [], [*said, *gate], status or int(bool(gate)))


def _unwanted_codes(request: Request) -> list[str]:
    codes = list(request.arguments.get("fail_on", ()))
    for code in codes:
        if code not in CODES:
            hint = did_you_mean(code, CODES) or f"The codes are: {', '.join(CODES)}."
            raise ArgumentError(f"fail_on: '{code}' is not the code of a finding. {hint}")
    return codes


def _reasons_to_fail(summary: Summary, unwanted: list[str]) -> list[str]:
    found = dict.fromkeys(each.code for each in summary.findings if each.code in unwanted)
    if found:
        return [f"fail_on: found {', '.join(found)}."]
    # What was not seen must not pass for what did not happen.
    is_blind = not summary.usage.models or any(p.stopped for p in summary.recording.processes)
    return ["fail_on: the program's sessions were not all seen."] if unwanted and is_blind else []


@contextmanager
def _run_to_end(
    request: Request, environment: Mapping[str, str]
) -> Iterator[tuple[int, float | None]]:
    """Gives the return code and the CPU time."""
    if sys.platform == "win32":
        yield execution.call(request.program, environment), None
        return
    from ortcfg.recording.supervisor import run_to_end  # Windows lacks its signals.

    given_up = []
    # A report may go to one of them, as /dev/stdout does.
    if request.owns_process and not is_stream(request.arguments.get("report", "")):
        given_up = [number for number in inherited_descriptors() if number != _STANDARD_ERROR]
    with run_to_end(request.program, environment, given_up) as ending:
        yield ending


def _require_writable_report(request: Request, folder: Path) -> None:
    """Refuse now what would otherwise fail only after the program has run."""
    import_module("ortcfg.reports.pages.drawing")  # This fails without matplotlib.
    recording_folder.require_not_part_of(folder, "report", request.arguments["report"])
    require_free(request._replace(arguments=request.arguments.without(["output"])))


def _write_report(request: Request, summary: Summary) -> list[str]:
    from ortcfg.reports.pages.recording import recording_page  # It needs matplotlib.

    files = ResultFiles(request)
    files.write(request.arguments["report"], text_saver(lambda: recording_page(summary)))
    return [*files.written, *files.errors]


def _environment_for(profile: Profile | None, native: bool) -> Mapping[str, str]:
    given = execution.given_environment()
    if profile is None:
        return given
    return environment_with(
        launch_of(Resolved(profile.name, profile._settings), native=native), given
    )


def _manifest(request: Request, profile: Profile | None) -> Manifest:
    return Manifest(
        ortcfg=__version__,
        command=list(request.program),
        cpu=this_cpu(),
        cpu_features=features_checksum(),
        profile=None if profile is None else profile.name,
        profile_words=[] if profile is None else _profile_words(request),
        rules=[] if profile is None else [rule.name for rule in rules_of(profile._settings)],
        keep_inputs=request.arguments.get("keep_inputs", True),
        max_size=request.arguments.get("max_size", DEFAULT_MAX_SIZE),
    )


def _profile_words(request: Request) -> list[str]:
    """The words that are not `record`'s own arguments, spelt as they were typed."""
    own = [argument.key for argument in (*VERBS["record"].arguments, *COMMON)]
    words = [
        line for line in request.lines if line.partition("=")[0].lstrip("+~").strip() not in own
    ]
    for key, value in request.arguments.items():  # `run` has no such argument to refer to.
        words = [word.replace(f"${{{key}}}", shown(value)) for word in words]
    if not request.files.user:
        return words
    folder = os.path.relpath(request.files.user.parent)
    if folder.startswith("-"):  # It would be taken for a flag.
        folder = os.path.join(os.curdir, folder)
    return ["--config-dir", folder, *words]


def _next_steps(summary: Summary, folder: str) -> list[str]:
    if not any(model.calls for model in summary.usage.models):
        return [f"Wrote {folder}."]
    holding = ", which holds real inputs" if summary.recording.manifest.keep_inputs else ""
    tune = ["ortcfg", "tune", path_override("recording", folder), "output=app.yaml"]
    return [f"Wrote {folder}{holding}. To search for the best settings:", f"    {shell_line(tune)}"]
