"""The CPUs that this process may use."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ortcfg.machine import processor
from ortcfg.machine.cgroups import cpu_quota
from ortcfg.support.kernel_files import ROOT, read_words


class ThreadCount(NamedTuple):
    number: int
    reason: str


def allowed_cpus() -> set[int]:
    if sys.platform == "linux":
        return os.sched_getaffinity(0)
    if sys.platform == "win32" and (cores := _cores_in_windows_mask()):
        return set().union(*cores)
    return set(range(os.cpu_count() or 1))


def _cores_in_windows_mask() -> list[set[int]] | None:
    """The allowed CPUs of each core that has any, or None if the mask excludes no CPU.

    A mask covers one processor group, so a full one must not hide a large machine's other groups.
    """
    from ortcfg.machine import windows_cpus  # Imported late: only Windows needs ctypes.

    mask, cores = windows_cpus.affinity(), windows_cpus.cores()
    if not mask or all(core <= mask for core in cores):
        return None
    return [core & mask for core in cores if core & mask]


def this_cpu() -> str:
    return f"{processor.name()}, {len(allowed_cpus())} CPUs"


def physical_cores(cpus: Iterable[int], root: Path = ROOT) -> int:
    if sys.platform == "win32" and (allowed_cores := _cores_in_windows_mask()):
        return len(allowed_cores)
    if sys.platform != "linux":
        import psutil

        return psutil.cpu_count(logical=False) or 1
    cores = set()
    for cpu in cpus:
        # The CPUs of one core all have the same list of siblings.
        siblings = root / f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"
        cores.add(" ".join(read_words(siblings)) or str(cpu))
    return len(cores)


def is_confined() -> bool:
    """Whether ORT's default pool, which is sized for the host, is too large here."""
    cpus = allowed_cpus()
    if len(cpus) < (os.cpu_count() or 1):
        return True
    quota = cpu_quota()
    return quota is not None and quota < physical_cores(cpus)


def share_of_cores(workers: int = 1, root: Path = ROOT) -> ThreadCount:
    """The cores that one of `workers` equal processes can keep busy."""
    count = physical_cores(allowed_cpus(), root)
    reason = f"{count} physical core(s) in the affinity mask"
    if (quota := cpu_quota(root)) is not None and quota < count:
        count, reason = int(quota), f"{reason}, capped by a CPU quota of {quota:g}"
    if workers > 1:
        count, reason = count // workers, f"{reason}, divided by {workers} workers"
    return ThreadCount(max(1, count), reason)
