"""How much of the CPUs other processes take during a measurement."""

import os
import time

import psutil

from ortcfg.machine.cpus import allowed_cpus

_SHORTEST_SECONDS = 1.0  # The system counts in ticks, so a shorter time tells nothing.


class Contention:
    """It counts from when it is made."""

    def __init__(self) -> None:
        self._started, self._before = time.monotonic(), _cpu_of_others()

    def others_share(self) -> float | None:
        """Of the CPUs that this process may use. Only POSIX counts the time of our own children."""
        seconds = time.monotonic() - self._started
        if seconds < _SHORTEST_SECONDS or os.name != "posix":
            return None
        share = (_cpu_of_others() - self._before) / (seconds * len(allowed_cpus()))
        return min(max(share, 0.0), 1.0)


def _cpu_of_others() -> float:
    """What a virtual machine's host takes away counts too."""
    allowed, busy = set(allowed_cpus()), 0.0
    for number, times in enumerate(psutil.cpu_times(percpu=True)):
        if number in allowed:
            busy += times.user + times.nice + times.system + getattr(times, "steal", 0.0)
    own = os.times()
    return busy - own.user - own.system - own.children_user - own.children_system
