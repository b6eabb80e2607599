"""How many more threads this process can start.

ORT hangs, beyond the reach of Ctrl-C, when it cannot start one.
"""

import os
import sys

from ortcfg.machine.cgroups import ROOT, read_words, spare_tasks
from ortcfg.machine.cpus import ThreadCount

_MALLOC_ARENA = 64 * 2**20  # glibc reserves this for each new thread, up to 8 for each CPU


def room_for_threads() -> ThreadCount | None:
    """The tightest limit, or None if there is none."""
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
