"""The memory and the threads that a worker holds, without what only the measuring needs."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import psutil

HAS_PSS = sys.platform == "linux"
_MIB = 2**20


class Consumption(NamedTuple):
    """What a process holds. Memory is in bytes."""

    resident: int
    peak: int
    pss: int | None
    threads: int


def process_metrics(processes: Sequence[tuple[float, float, Consumption]]) -> dict[str, float]:
    """The metrics of start-up and memory, from each process's load, first run and usage."""
    usages = [usage for _, _, usage in processes]
    metrics = {
        "load": max(load for load, _, _ in processes) * 1000,
        "first_run": max(first_run for _, first_run, _ in processes) * 1000,
        "startup": max(load + first_run for load, first_run, _ in processes) * 1000,
        # Resident memory counts a shared page in every process, so a sum of it would mislead.
        "peak_memory": max(usage.peak for usage in usages) / _MIB,
        "retained_memory": max(usage.resident for usage in usages) / _MIB,
        "threads": sum(usage.threads for usage in usages),
    }
    if HAS_PSS:
        metrics["pss"] = sum(usage.pss or 0 for usage in usages) / _MIB
    return metrics


def begin_counting(requests: Iterable[Iterable[Any]]) -> int:
    """Start the peak anew, and return the bytes of inputs that `own_usage` must leave out.

    A program holds the inputs of one request at a time, and a worker holds those of all `requests`.
    """
    if sys.platform == "linux":
        with suppress(OSError), open("/proc/self/clear_refs", "w") as file:
            file.write("5")
    arrays = [[each for each in request if isinstance(each, np.ndarray)] for request in requests]
    # Several inputs may be views of one buffer.
    owners = (
        each.base if isinstance(each.base, np.ndarray) else each for r in arrays for each in r
    )
    held = sum({id(owner): owner.nbytes for owner in owners}.values())
    largest = max((sum(each.nbytes for each in request) for request in arrays), default=0)
    return max(held - largest, 0)


def own_usage(left_out: int) -> Consumption:
    """What this worker holds now, without these bytes and the thread that watches its parent."""
    process = psutil.Process()
    resident, peak = process.memory_info().rss - left_out, _peak_memory() - left_out
    pss = process.memory_full_info().pss - left_out if HAS_PSS else None
    return Consumption(resident, peak, pss, process.num_threads() - 1)


def _peak_memory() -> int:
    if sys.platform == "linux":
        # Linux's ru_maxrss starts at the parent's peak, so the kernel's own figure is read.
        with open("/proc/self/status", "rb") as status:
            line = next(line for line in status if line.startswith(b"VmHWM"))
        return int(line.split()[1]) * 1024
    if sys.platform == "win32":
        return int(psutil.Process().memory_info().peak_wset)
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
