"""One run of a command, and what it cost as a whole."""

import hashlib
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO, NamedTuple

import psutil

from ortcfg.errors import MeasurementError
from ortcfg.measure.workers.consumption import HAS_PSS
from ortcfg.measure.workers.private_folder import PrivateFolder
from ortcfg.measure.workers.processes import WorkerTimeout, process_tree

_SHORTEST_INTERVAL = 0.02  # seconds between two looks at the processes
_LOOKING_SHARE = 0.05  # of one CPU, at most
_LOG_TAIL, _OUTPUT_KEPT = 4096, 2**20  # bytes


class Output(NamedTuple):
    """What a run wrote to its standard output."""

    sha256: str
    start: bytes


class Run(NamedTuple):
    metrics: dict[str, float]
    output: Output


def run_once(
    command: Sequence[str], environment: Mapping[str, str], timeout: float, folder: PrivateFolder
) -> Run:
    """Run it with no input. Raises a MeasurementError unless it ends in time, with status 0."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": log}
        cpu_before, started = cpu_of_ended_children(), time.perf_counter()
        try:
            with process_tree(command, env=environment, **streams) as root:
                folder.note_writer(root.pid)
                watch = _TreeWatch(root.pid)
                seconds = _wait_and_watch(root, watch, started + timeout) - started
        except OSError as error:
            raise MeasurementError(f"cannot run '{command[0]}': {error.strerror}") from None
        finally:
            folder.note_writer(0)
        if root.returncode:
            status = f"exited with status {root.returncode}"
            raise MeasurementError(f"{status}: {_last_line(log):.300}".rstrip(": "))

        # The system's count is exact, but it misses a process that its parent did not wait for.
        cpu = max(cpu_of_ended_children() - cpu_before, sum(watch.cpu.values()))
        metrics = {"wall": seconds, "total_cpu": cpu}
        if HAS_PSS:
            metrics["peak_pss"] = watch.peak_pss / 2**20
        out.seek(0)
        sha256 = hashlib.file_digest(out, "sha256").hexdigest()
        out.seek(0)
        return Run(metrics, Output(sha256, out.read(_OUTPUT_KEPT)))


def _wait_and_watch(root: subprocess.Popen[bytes], watch: "_TreeWatch", deadline: float) -> float:
    """Return when it ended. Both times are on `time.perf_counter`."""
    ended, allowed = list[float](), deadline - time.perf_counter()

    def note_the_end() -> None:
        root.wait()
        ended.append(time.perf_counter())

    waiter = threading.Thread(target=note_the_end, daemon=True)
    waiter.start()
    while not ended:
        if time.perf_counter() > deadline:
            raise WorkerTimeout(
                f"did not end in {allowed:.3g} s (timeout= allows more). For a server, "
                "use ortcfg record, and then bench recording="
            )
        waiter.join(_look_and_get_pause(watch))
    return ended[0]


def _last_line(log: IO[bytes]) -> str:
    log.seek(max(log.seek(0, os.SEEK_END) - _LOG_TAIL, 0))
    return log.read().decode("utf-8", "replace").strip().rpartition("\n")[2]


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


def cpu_of_ended_children() -> float:
    if sys.platform == "win32":
        return 0.0
    import resource

    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
