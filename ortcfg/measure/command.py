"""`bench -- COMMAND`: a program that ends, run many times under each profile."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import IO

import psutil

from ortcfg.backends.capi.library import runtime
from ortcfg.errors import MeasurementError
from ortcfg.launch.environment import environment_with
from ortcfg.launch.launcher import launch_of
from ortcfg.machine.cpus import this_cpu
from ortcfg.measure.lab import Candidate, Lab
from ortcfg.measure.metrics import Sample
from ortcfg.measure.processes import LONGEST_WAIT, WorkerTimeout, process_tree, within_budget
from ortcfg.measure.results import BenchResult
from ortcfg.measure.sampling import HAS_PSS
from ortcfg.measure.sharing import failure_for_sharing, program_name
from ortcfg.profiles.resolved import Resolved
from ortcfg.recording.environment import plain_environment
from ortcfg.recording.pasting import shell_line
from ortcfg.settings.values import Settings

_SHORTEST_INTERVAL = 0.02  # seconds between two looks at the processes
_LOOKING_SHARE = 0.05  # of one CPU, at most
_OPENED = b"ortcfg: Opened "  # what a verbose run prints for each session
_LOG_TAIL = 4096  # bytes


class CommandRuns:
    """The sampler for a command."""

    def __init__(self, command: Sequence[str], arguments: Settings) -> None:
        """Takes the command's words, and the checked arguments of `bench`."""
        self._command, self._arguments = command, arguments
        self.differences: dict[str, float] = {}
        self._warmed: set[str] = set()
        self._notes: list[str] = []
        self._shared_texts: dict[str, str] = {}

    def sample(self, candidate: Candidate, round_: int, seconds_left: float) -> Sample:
        """Run the command once under a candidate. See `Sampler`."""
        deadline = time.monotonic() + seconds_left
        try:
            if candidate.name not in self._warmed:
                # The first run fills ortcfg's cache and the system's, so it is not counted.
                self._run(candidate, deadline, is_warm_up=True)
                self._warmed.add(candidate.name)
            return Sample(round_, self._run(candidate, deadline, is_warm_up=False), [])
        except MeasurementError as error:
            self._shared_texts[str(error)] = failure_for_sharing(error)
            raise

    def _run(self, candidate: Candidate, deadline: float, is_warm_up: bool) -> dict[str, float]:
        environment = plain_environment(os.environ)
        # With no settings, the program runs as it is. So the others pay for `ortcfg run` itself.
        if candidate.settings:
            launch = launch_of(Resolved(candidate.name, candidate.settings), verbose=is_warm_up)
            environment = environment_with(launch, environment)
        timeout = min(self._arguments.get("timeout", LONGEST_WAIT), deadline - time.monotonic())
        with tempfile.TemporaryFile() as log:
            with within_budget(deadline):
                metrics = _measure(self._command, environment, log, timeout)
            log.seek(0)
            if is_warm_up and candidate.settings and not any(_OPENED in line for line in log):
                fact = f"{candidate.name} was not seen to reach any session."
                record = shell_line(["ortcfg", "record", "output=seen", "--", *self._command])
                note = f"{fact} To find out why, run: {record}"
                self._notes.append(note)
                self._shared_texts[note] = fact
        return metrics

    def result(self, lab: Lab, candidates: Sequence[Candidate], interrupted: bool) -> BenchResult:
        """What the lab has measured of these candidates, and under which conditions."""
        program = program_name(self._command)
        return BenchResult(
            model=program,
            model_sha256="",
            runtime=runtime().version,
            cpu=this_cpu(),
            workload={"command": [program], "description": f"Whole runs of {program}"},
            shapes={},
            assumed_shapes={},
            tolerance=0,
            interrupted=interrupted,
            profiles=[lab.result_of(candidate) for candidate in candidates],
            input_notes=self._notes,
            _shared_texts=self._shared_texts,
        )


class _TreeWatch:
    """The CPU time and the memory of a process and of all that it has started."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self.cpu: dict[psutil.Process, float] = {}  # as last seen
        self.peak_pss = 0

    def look(self) -> None:
        with suppress(psutil.Error):
            root = psutil.Process(self._pid)
            for process in (root, *root.children(recursive=True)):
                self.cpu.setdefault(process, 0.0)
        pss = 0
        # One that has been seen stays in, even if its parent has ended since.
        for process in filter(psutil.Process.is_running, self.cpu):
            with suppress(psutil.Error):
                self.cpu[process] = sum(process.cpu_times()[:2])
                pss += process.memory_full_info().pss if HAS_PSS else 0
        self.peak_pss = max(self.peak_pss, pss)


def _look_and_get_pause(watch: _TreeWatch) -> float:
    """Look once, and return the seconds until the next look."""
    # The cost is counted in CPU time. On a busy machine a look mostly waits for its turn, and a
    # pause in proportion to that wait would pass over whole seconds of the command.
    before = time.thread_time()
    watch.look()
    return max(_SHORTEST_INTERVAL, (time.thread_time() - before) / _LOOKING_SHARE)


def _measure(
    command: Sequence[str], environment: dict[str, str], log: IO[bytes], timeout: float
) -> dict[str, float]:
    nowhere, ended = subprocess.DEVNULL, list[float]()
    cpu_before, started = _cpu_of_ended_children(), time.perf_counter()
    try:
        with process_tree(
            command, env=environment, stdin=nowhere, stdout=nowhere, stderr=log
        ) as root:

            def note_the_end() -> None:
                root.wait()
                ended.append(time.perf_counter())

            watch, waiter = _TreeWatch(root.pid), threading.Thread(target=note_the_end, daemon=True)
            waiter.start()
            while not ended:
                if time.perf_counter() - started > timeout:
                    raise WorkerTimeout(
                        f"did not end in {timeout:.3g} s (timeout= allows more). For a server, "
                        "use ortcfg record, and then bench recording="
                    )
                waiter.join(_look_and_get_pause(watch))
    except OSError as error:
        raise MeasurementError(f"cannot run '{command[0]}': {error.strerror}") from None
    if root.returncode:
        log.seek(max(log.seek(0, os.SEEK_END) - _LOG_TAIL, 0))
        last_line = log.read().decode("utf-8", "replace").strip().rpartition("\n")[2]
        raise MeasurementError(
            f"exited with status {root.returncode}: {last_line:.300}".rstrip(": ")
        )
    # The system's count is exact, but it misses a process that its parent did not wait for.
    cpu = max(_cpu_of_ended_children() - cpu_before, sum(watch.cpu.values()))
    metrics = {"wall": ended[0] - started, "total_cpu": cpu}
    if HAS_PSS:
        metrics["peak_pss"] = watch.peak_pss / 2**20
    return metrics


def _cpu_of_ended_children() -> float:
    if sys.platform == "win32":
        return 0.0
    import resource

    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
