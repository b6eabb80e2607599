"""Reading this process's memory, and which of its threads have used the CPU."""

import os
import sys
import threading
import time

from ortcfg.recording.layout import POOL_LIBRARIES, Snapshot
from ortcfg.support.guest import ignoring

# The pauses grow with the age of the process, so that a server's snapshots stay few.
_SHORTEST_PAUSE, _PAUSE_PER_SECOND = 0.05, 0.05
_NOTICEABLE_CPU = 0.05  # seconds


def thread_ids() -> set[int]:
    """Those of this process's threads, or none where the system does not list them."""
    with ignoring(OSError):
        return set(map(int, os.listdir("/proc/self/task")))
    return set()


class Snapshots:
    def __init__(self, started: float) -> None:
        """`started` is when the command began, on `time.perf_counter`."""
        self.next_due = 0.0
        self._started = started
        self._first: Snapshot | None = None
        self._pool_cpu: dict[int, float] = {}  # by thread, as last seen
        self._ended_pool_cpu = 0.0
        self._libraries: list[str] = []

    def add_pool_threads(self, threads: set[int]) -> None:
        self._pool_cpu |= dict.fromkeys(threads - _python_threads(), 0.0)

    def take(self) -> Snapshot | None:
        now = time.perf_counter()
        at, living = now - self._started, thread_ids()
        age = at - self._first.at if self._first else 0.0
        self.next_due = now + max(_SHORTEST_PAUSE, age * _PAUSE_PER_SECOND)
        memory = _memory() if living else None
        if memory is None:
            return None

        for thread in self._pool_cpu.keys() - living:
            self._ended_pool_cpu += self._pool_cpu.pop(thread)
        for thread, earlier in self._pool_cpu.items():
            self._pool_cpu[thread] = max(_cpu_of(thread), earlier)
        pool_cpu = self._ended_pool_cpu + sum(self._pool_cpu.values())
        other_cpu = sum(map(_cpu_of, living - self._pool_cpu.keys() - _python_threads()), 0.0)
        has_grown = self._first and other_cpu > self._first.other_cpu + _NOTICEABLE_CPU
        if has_grown and not self._libraries:
            self._libraries = _pool_libraries()

        snapshot = Snapshot(at, *memory, time.process_time(), pool_cpu, other_cpu, self._libraries)
        self._first = self._first or snapshot
        return snapshot


def _python_threads() -> set[int]:
    # The property `native_id` could be that of the program's own subclass.
    known = {vars(thread).get("_native_id") or 0 for thread in threading.enumerate()}
    return known | {threading.get_native_id(), os.getpid()}


def _cpu_of(thread: int) -> float:
    if sys.platform == "linux":
        with ignoring(OSError):  # The thread has just ended.
            return time.clock_gettime(~thread << 3 | 6)  # Linux numbers a thread's clock so.
    return 0.0


def _memory() -> tuple[int, int] | None:
    """The resident memory now, and at its highest."""
    with ignoring(OSError, IndexError), open("/proc/self/status", "rb") as file:
        status = file.read()
        resident, peak = (status.split(name)[1].split()[0] for name in (b"VmRSS:", b"VmHWM:"))
        return int(resident) * 1024, int(peak) * 1024
    return None


def _pool_libraries() -> list[str]:
    with ignoring(OSError), open("/proc/self/maps", "rb") as file:
        mappings = file.read()
        return [name for name in POOL_LIBRARIES if name.encode() in mappings]
    return []
