"""How many more threads this process can start.

ORT hangs, beyond the reach of Ctrl-C, when it cannot start one.
"""

import itertools
import os
import sys

from ortcfg.machine.cgroups import spare_tasks
from ortcfg.machine.facts import ThreadCount
from ortcfg.support.kernel_files import read_lines, read_words

# glibc reserves an arena of address space for each new thread, up to a number for each CPU.
_MALLOC_ARENA = 64 * 2**20
_ARENAS_PER_CPU = 8


def exceeded_limit(wanted: int) -> ThreadCount | None:
    """The tightest limit that this many more threads would pass, and the room that it leaves."""
    if sys.platform != "linux":
        return None
    limits = _soft_limits()
    rooms = {
        "the cgroup's pids.max": spare_tasks(),
        "ulimit -u": _room_for_this_user(wanted, limits.get("Max processes")),
        "ulimit -v": _room_in_address_space(limits),
    }
    known = [ThreadCount(room, name) for name, room in rooms.items() if room is not None]
    return min((room for room in known if room.number < wanted), default=None)


def _soft_limits() -> dict[str, int]:
    """Those of `ulimit` that are set, by the kernel's names for them."""
    rows = [(line[:25].strip(), line[25:].split()[0]) for line in read_lines("/proc/self/limits")]
    return {name: int(limit) for name, limit in rows if limit.isdigit()}


def _room_for_this_user(wanted: int, limit: int | None) -> int | None:
    """`ulimit -u` counts the threads of all of the user's processes. Root is exempt."""
    if limit is None or os.getuid() == 0:
        return None
    # Going through every process is slow, and needless if the whole system's threads would fit.
    for word in read_words("/proc/loadavg"):
        _running, slash, existing = word.partition("/")
        if slash and 0 < int(existing) <= limit - wanted:
            return None
    return limit - sum(map(_threads_of_this_user, filter(str.isdigit, os.listdir("/proc"))))


def _threads_of_this_user(process: str) -> int:
    words = read_words(f"/proc/{process}/status")
    status = dict(itertools.pairwise(words))
    return int(status["Threads:"]) if status.get("Uid:") == str(os.getuid()) else 0


def _room_in_address_space(limits: dict[str, int]) -> int | None:
    if "Max address space" not in limits:
        return None
    used = int(read_words("/proc/self/statm")[0]) * os.sysconf("SC_PAGE_SIZE")
    free, stack = limits["Max address space"] - used, max(limits.get("Max stack size", 0), 2**21)
    all_arenas = _ARENAS_PER_CPU * (os.cpu_count() or 1) * _MALLOC_ARENA
    return max(free // (stack + _MALLOC_ARENA), (free - all_arenas) // stack)
