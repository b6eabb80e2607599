"""What `auto` threads come to in this process."""

import os

from ortcfg.errors import Source
from ortcfg.machine.cpus import ThreadCount, share_of_cores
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


def auto_threads(workers: int = 1, key: str = INTRA_THREADS) -> ThreadCount:
    variable = _VARIABLES[key]
    if written := os.environ.get(variable):
        asked = check_entry(Entry(key, written, Source(f"environment variable {variable}"))).value
        if asked not in (0, AUTO):
            return ThreadCount(asked, f"{variable}={written}")
    share = share_of_cores(workers)
    return share._replace(number=min(share.number, MAX_THREADS))


def automatic_counts(settings: Settings, workers: int = 1) -> dict[str, ThreadCount]:
    """What each automatic thread count comes to here.

    0 counts as auto, because ORT would size it for the host and pin it outside the mask.
    """
    workers = settings.get(WORKERS, workers)
    return {key: auto_threads(workers, key) for key in _VARIABLES if settings.get(key) in (0, AUTO)}


def with_thread_counts(settings: Settings, workers: int = 1) -> Settings:
    counts = automatic_counts(settings, workers)
    return settings.changed({key: threads.number for key, threads in counts.items()})
