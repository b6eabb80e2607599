"""The first run of a command that is being tuned, which is recorded for the search."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ortcfg.errors import MeasurementError
from ortcfg.launch.environment import environment_with
from ortcfg.launch.launcher import launch_of
from ortcfg.measure.subjects.command.recorded_runs import begin_recording
from ortcfg.measure.subjects.subject import Candidate
from ortcfg.measure.workers.private_folder import PrivateFolder
from ortcfg.measure.workers.processes import process_tree
from ortcfg.profiles.resolved import Resolved
from ortcfg.recording import folder as recording_folder
from ortcfg.recording.environment import plain_environment
from ortcfg.recording.findings.no_sessions import no_sessions
from ortcfg.recording.layout import DEFAULT_MAX_SIZE
from ortcfg.recording.reader import Recording
from ortcfg.reports.sharing import program_name

_STANDARD_ERROR = 2
_SECONDS_TO_SHUT_DOWN = 30


class FirstRun(NamedTuple):
    recording: Recording
    seconds: float
    was_stopped: bool  # It is then taken for a server, and never started again.


def record_first_run(
    command: Sequence[str], baseline: Candidate | None, folder: PrivateFolder
) -> FirstRun:
    """Run it to its end or until Ctrl-C, with all that it prints on standard error.

    Raises:
        MeasurementError: It cannot start, it fails, or it opens no session.
    """
    environment, place = plain_environment(os.environ), folder.path / "recording"
    if baseline and baseline.settings:
        environment = environment_with(launch_of(Resolved(*baseline)), environment)
    manifest, environment = begin_recording(place, command, environment, True, DEFAULT_MAX_SIZE)
    if baseline and baseline.settings:
        manifest = manifest._replace(
            profile=baseline.name, profile_words=[f"+profile={baseline.name}"]
        )

    started, streams = time.perf_counter(), {"stdin": subprocess.DEVNULL, "stdout": _STANDARD_ERROR}
    try:
        with process_tree(command, env=environment, **streams) as root:
            folder.note_writer(root.pid)
            was_stopped = _wait(root)
    except OSError as error:
        raise MeasurementError(f"Cannot run '{command[0]}': {error.strerror}.") from None
    finally:
        folder.note_writer(0)
    seconds = time.perf_counter() - started

    if root.returncode and not was_stopped:
        raise MeasurementError(
            f"The command {program_name(command)} failed with status {root.returncode}, so nothing "
            "was tuned. See that it works by itself, with no standard input."
        )
    recording = recording_folder.seal(place, manifest._replace(seconds=seconds, status=0))
    if not recording.setups:
        finding = no_sessions(recording)
        raise MeasurementError(f"Nothing was tuned. {finding.message} {finding.remedy}")
    return FirstRun(recording, seconds, was_stopped)


def _wait(root: subprocess.Popen[bytes]) -> bool:
    """Wait for its end, and return whether it was stopped. A second Ctrl-C ends the tuning too."""
    try:
        return -root.wait() in (signal.SIGINT, signal.SIGTERM)
    except KeyboardInterrupt as interrupt:
        if type(interrupt) is not KeyboardInterrupt:
            raise  # The command line raises a subclass when it is told to terminate.
    if sys.platform != "win32":
        # It has a session of its own, so the terminal's signal has not reached it.
        for number in (signal.SIGINT, signal.SIGTERM):
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                if root.poll() is None:
                    os.killpg(root.pid, number)
                    root.wait(_SECONDS_TO_SHUT_DOWN / 2)
    return True
