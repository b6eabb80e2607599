"""How many more threads this process can start.

ORT hangs, beyond the reach of Ctrl-C, when it cannot start one.
"""

import itertools
import os
import sys
from pathlib import Path

from ortcfg.machine.cgroups import spare_tasks
from ortcfg.machine.cpus import ThreadCount
from ortcfg.support.kernel_files import ROOT, read_words

# glibc reserves an arena of address space for each new thread, up to a number for each CPU.
_MALLOC_ARENA = 64 * 2**20
_ARENAS_PER_CPU = 8


def exceeded_limit(wanted: int) -> ThreadCount | None:
    """The tightest limit that this many more threads would pass, and the room that it leaves."""
    if sys.platform != "linux":
        return None
    rooms = {
        "the cgroup's pids.max": spare_tasks(),
        "ulimit -u": _room_for_this_user(wanted),
        "ulimit -v": _room_in_address_space(),
    }
    limits = [ThreadCount(room, name) for name, room in rooms.items() if room is not None]
    return min((limit for limit in limits if limit.number < wanted), default=None)


def _room_for_this_user(wanted: int) -> int | None:
    """`ulimit -u` counts the threads of all of the user's processes. Root is exempt."""
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NPROC)[0]
    if limit == resource.RLIM_INFINITY or os.getuid() == 0:
        return None
    # Going through every process is slow, and needless if the whole system's threads would fit.
    for word in read_words(ROOT / "proc/loadavg"):
        _running, slash, existing = word.partition("/")
        if slash and 0 < int(existing) <= limit - wanted:
            return None
    return limit - sum(map(_threads_of_this_user, (ROOT / "proc").glob("[0-9]*")))


def _threads_of_this_user(process: Path) -> int:
    words = read_words(process / "status")
    status = dict(itertools.pairwise(words))
    return int(status["Threads:"]) if status.get("Uid:") == str(os.getuid()) else 0


def _room_in_address_space() -> int | None:
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit == resource.RLIM_INFINITY:
        return None
    free = limit - int(read_words(ROOT / "proc/self/statm")[0]) * resource.getpagesize()
    stack = max(resource.getrlimit(resource.RLIMIT_STACK)[0], 2 * 2**20)
    all_arenas = _ARENAS_PER_CPU * (os.cpu_count() or 1) * _MALLOC_ARENA
    return max(free // (stack + _MALLOC_ARENA), (free - all_arenas) // stack)
