"""The CPUs that this process may use."""

import os
import sys
from collections.abc import Iterable

from ortcfg.machine import processor
from ortcfg.machine.cgroups import cpu_quota
from ortcfg.machine.facts import Cpus
from ortcfg.support.kernel_files import read_words

_process_workers = 1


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


def physical_cores(cpus: Iterable[int], root: str = "") -> int:
    if sys.platform == "win32" and (allowed_cores := _cores_in_windows_mask()):
        return len(allowed_cores)
    if sys.platform != "linux":
        import psutil

        return psutil.cpu_count(logical=False) or 1
    cores = set()
    for cpu in cpus:
        # The CPUs of one core all have the same list of siblings.
        siblings = f"{root}/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"
        cores.add(" ".join(read_words(siblings)) or str(cpu))
    return len(cores)


def set_process_workers(workers: int) -> None:
    """From now on, this is `env.workers` for the profiles that do not set it."""
    global _process_workers
    _process_workers = workers


def cpus_here(root: str = "") -> Cpus:
    allowed = tuple(sorted(allowed_cpus()))
    return Cpus(
        allowed=allowed,
        on_host=os.cpu_count() or 1,
        cores=physical_cores(allowed, root),
        quota=cpu_quota(root),
        workers=_process_workers,
        variables={
            name: os.environ[name]
            for name in ("ORT_INTRA_OP_NUM_THREADS", "ORT_INTER_OP_NUM_THREADS")
            if os.environ.get(name)
        },
    )
