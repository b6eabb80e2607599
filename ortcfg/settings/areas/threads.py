"""Thread pools: their size, spinning and placement."""

import re
from typing import Any

from ortcfg.settings.declaration import SettingSpec, Toggle
from ortcfg.settings.kinds import FLAG, THREADS, Choice, Integer, ListOf, Text

INTRA_THREADS = "session.intra_op_num_threads"
INTER_THREADS = "session.inter_op_num_threads"
EXECUTION_MODE = "session.execution_mode"
AFFINITIES = "session.intra_op_thread_affinities"
OWN_POOL = "session.use_per_session_threads"
STOP_SPINNING = "session.force_spinning_stop"


class CpuGroup(Text):
    """The CPUs of one worker, counted from 1 as ORT counts them."""

    def __init__(self) -> None:
        number = r"[1-9][0-9]{0,3}"
        super().__init__(
            "CPU ids counted from 1, as 3, '3,4' or '3-6'",
            rf"{number}(-{number}|(,{number})*)",
        )

    def parse(self, value: Any) -> str:
        written = ",".join(map(str, value)) if isinstance(value, list | tuple) else value
        group = super().parse(re.sub(r"\s", "", written) if isinstance(written, str) else written)
        if not cpus_of(group):
            raise self.invalid("Write the smaller id first.")
        return group


def cpus_of(group: str) -> set[int]:
    """A group's CPUs as the operating system counts them, from 0."""
    first, dash, last = group.partition("-")
    ids = range(int(first), int(last) + 1) if dash else map(int, group.split(","))
    return {number - 1 for number in ids}


def _spinning(pool: str, workers: str) -> tuple[SettingSpec, ...]:
    return (
        SettingSpec(
            f"session.{pool}.allow_spinning",
            FLAG,
            f"Idle {workers} busy-wait before they sleep: quicker to wake, and costly in CPU.",
            default=True,
        ),
        SettingSpec(
            f"session.{pool}.spin_duration_us",
            Integer(0, 10_000_000),
            f"Roughly how many microseconds idle {workers} busy-wait.",
            since=26,
        ),
        SettingSpec(
            f"session.{pool}.spin_backoff_max",
            Integer(1, 64),
            f"Ceiling on the growing pauses between polls while {workers} spin.",
            since=26,
        ),
    )


_DECLARED = (
    SettingSpec(
        INTRA_THREADS,
        THREADS,
        "Threads inside one operator, the caller included. auto and 0 fit the usable CPUs.",
        numerics="rounding",
        setter="SetIntraOpNumThreads",
    ),
    SettingSpec(
        INTER_THREADS,
        THREADS,
        "Threads across operators, in parallel mode only.",
        setter="SetInterOpNumThreads",
    ),
    SettingSpec(
        OWN_POOL,
        FLAG,
        "False runs the session on the process's pool. Any env.thread_pool key implies that.",
        setter=Toggle(None, "DisablePerSessionThreads"),
        default=True,
        scope="process",
    ),
    *_spinning("intra_op", "operator workers"),
    *_spinning("inter_op", "parallel-mode workers"),
    SettingSpec(
        STOP_SPINNING,
        FLAG,
        "Workers spin during a run, and sleep as soon as the last run returns.",
        default=False,
    ),
    SettingSpec(
        AFFINITIES,
        ListOf(CpuGroup(), separator=";", splitters=";"),
        "Pins the workers: one group for each thread but the caller. Id 1 is Linux's CPU 0.",
    ),
    SettingSpec(
        "session.dynamic_block_base",
        Integer(1, 1024),
        "Hands out parallel work in shrinking blocks, which evens out the load.",
        numerics="rounding",
    ),
)

SETTINGS = (
    *(setting._replace(shapes_graph=False) for setting in _DECLARED),
    SettingSpec(
        EXECUTION_MODE,
        Choice(
            "sequential",
            "parallel",
            numbers=(0, 1),
            aliases={"ort_sequential": "sequential", "ort_parallel": "parallel"},
        ),
        "Whether independent branches of the graph may run at the same time.",
        setter="SetSessionExecutionMode",
        default="sequential",
    ),
)
