"""What `auto` threads come to."""

from ortcfg.errors import Source
from ortcfg.machine.facts import Cpus, ThreadCount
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


def auto_threads(cpus: Cpus, workers: int | None = None, key: str = INTRA_THREADS) -> ThreadCount:
    variable = _VARIABLES[key]
    if written := cpus.variables.get(variable):
        asked = check_entry(Entry(key, written, Source(f"environment variable {variable}"))).value
        if asked not in (0, AUTO):
            return ThreadCount(asked, f"{variable}={written}")
    share = cpus.share(workers or cpus.workers)
    return share._replace(number=min(share.number, MAX_THREADS))


def automatic_counts(settings: Settings, cpus: Cpus) -> dict[str, ThreadCount]:
    """What each automatic thread count comes to on these CPUs.

    0 counts as auto, because ORT would size it for the host and pin it outside the mask.
    """
    automatic = [key for key in _VARIABLES if settings.get(key) in (0, AUTO)]
    return {key: auto_threads(cpus, settings.get(WORKERS), key) for key in automatic}


def with_counts(settings: Settings, counts: dict[str, ThreadCount]) -> Settings:
    return settings.changed({key: threads.number for key, threads in counts.items()})
