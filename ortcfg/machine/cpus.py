"""The CPUs that this process may use, and the thread counts that fit them."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ortcfg.errors import Source
from ortcfg.machine import processor
from ortcfg.machine.cgroups import ROOT, cpu_quota, read_words, spare_tasks
from ortcfg.settings.areas.process import POOL_THREADS, WORKERS
from ortcfg.settings.areas.threads import INTER_THREADS, INTRA_THREADS
from ortcfg.settings.entries import Entry, check_entry
from ortcfg.settings.kinds import AUTO, MAX_THREADS
from ortcfg.settings.values import Settings

# ORT's own variable for each pool.
_VARIABLES = {
    INTRA_THREADS: "ORT_INTRA_OP_NUM_THREADS",
    INTER_THREADS: "ORT_INTER_OP_NUM_THREADS",
    POOL_THREADS: "ORT_INTRA_OP_NUM_THREADS",
    "env.thread_pool.inter_op_num_threads": "ORT_INTER_OP_NUM_THREADS",
}
_MALLOC_ARENA = 64 * 2**20  # glibc reserves this for each new thread, up to 8 for each CPU


class ThreadCount(NamedTuple):
    number: int
    reason: str


def allowed_cpus() -> set[int]:
    if sys.platform == "linux":
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def this_cpu() -> str:
    return f"{processor.name()}, {len(allowed_cpus())} CPUs"


def physical_cores(cpus: Iterable[int], root: Path = ROOT) -> int:
    if sys.platform != "linux":
        import psutil

        return psutil.cpu_count(logical=False) or 1
    siblings = "sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    return len({tuple(read_words(root / siblings.format(cpu))) or cpu for cpu in cpus})


def is_confined() -> bool:
    """Whether ORT's default pool, which is sized for the host, is too large here."""
    cpus = allowed_cpus()
    return len(cpus) < (os.cpu_count() or 1) or (cpu_quota() or len(cpus)) < physical_cores(cpus)


def auto_threads(workers: int = 1, key: str = INTRA_THREADS, root: Path = ROOT) -> ThreadCount:
    variable = _VARIABLES[key]
    if written := os.environ.get(variable):
        asked = check_entry(Entry(key, written, Source(f"environment variable {variable}"))).value
        if asked not in (0, AUTO):
            return ThreadCount(asked, f"{variable}={written}")
    count = physical_cores(allowed_cpus(), root)
    reason = f"{count} physical core(s) in the affinity mask"
    if (quota := cpu_quota(root)) is not None and quota < count:
        count, reason = int(quota), f"{reason}, capped by a CPU quota of {quota:g}"
    if workers > 1:
        count, reason = count // workers, f"{reason}, divided by {workers} workers"
    return ThreadCount(min(max(1, count), MAX_THREADS), reason)


def automatic_counts(settings: Settings, workers: int = 1) -> dict[str, ThreadCount]:
    """What each automatic thread count comes to here.

    0 counts as auto, because ORT would size it for the host and pin it outside the mask.
    """
    workers = settings.get(WORKERS, workers)
    return {key: auto_threads(workers, key) for key in _VARIABLES if settings.get(key) in (0, AUTO)}


def with_thread_counts(settings: Settings, workers: int = 1) -> Settings:
    counts = automatic_counts(settings, workers)
    return settings.changed({key: threads.number for key, threads in counts.items()})


def room_for_threads() -> ThreadCount | None:
    """How many more threads can start. ORT hangs, beyond the reach of Ctrl-C, when one cannot."""
    if sys.platform != "linux":
        return None
    import resource

    limits = []
    if (tasks := spare_tasks()) is not None:
        limits.append(ThreadCount(tasks, "the cgroup's pids.max"))
    if (processes := resource.getrlimit(resource.RLIMIT_NPROC)[0]) > 0 and os.geteuid() != 0:
        limits.append(ThreadCount(processes - len(os.listdir("/proc/self/task")), "ulimit -u"))
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) > 0:
        free = address_space - int(read_words(ROOT / "proc/self/statm")[0]) * resource.getpagesize()
        stack = max(resource.getrlimit(resource.RLIMIT_STACK)[0], 2 * 2**20)
        arenas = 8 * (os.cpu_count() or 1) * _MALLOC_ARENA
        count = max(free // (stack + _MALLOC_ARENA), (free - arenas) // stack)
        limits.append(ThreadCount(count, "ulimit -v"))
    return min(limits, default=None)
