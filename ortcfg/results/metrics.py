"""What is measured, and under which workload."""

from collections.abc import Iterable
from typing import NamedTuple


class Metric(NamedTuple):
    unit: str
    label: str
    higher_is_better: bool = False


# A sample need not have them all: it may come from an older release, or from a system without PSS.
METRICS = {
    "mean": Metric("ms", "mean latency"),  # only of a recording's calls
    "p50": Metric("ms", "p50 latency"),
    "p95": Metric("ms", "p95 latency"),
    "p99": Metric("ms", "p99 latency"),
    "throughput": Metric("/s", "throughput", higher_is_better=True),
    "cpu": Metric("ms", "CPU per request"),
    "load": Metric("ms", "load time"),
    "first_run": Metric("ms", "first-run time"),
    "startup": Metric("ms", "start-up time"),
    "peak_memory": Metric("MiB", "peak memory"),
    "retained_memory": Metric("MiB", "retained memory"),
    "threads": Metric("", "thread count"),
    "pss": Metric("MiB", "total memory (PSS)"),
    "wall": Metric("s", "wall time"),
    "total_cpu": Metric("s", "CPU time"),
    "peak_pss": Metric("MiB", "peak memory (PSS)"),
}
COMMAND_METRICS = ("wall", "total_cpu", "peak_pss")  # A whole command has these, and no others.
MODEL_METRICS = [name for name in METRICS if name not in ("mean", *COMMAND_METRICS)]
REPLAY_METRICS = ["mean", *(name for name in MODEL_METRICS if name != "throughput")]
MEMORY_METRICS = ("peak_memory", "retained_memory", "pss")
# Where a recording has several kinds of call, each has a metric: this, and then the kind's name.
KIND_PREFIX = "latency of "

# The metric that each objective of `tune` improves.
OBJECTIVES = {
    "latency": "p50",
    "p95": "p95",
    "throughput": "throughput",
    "cpu": "cpu",
    "memory": "peak_memory",
    "retained_memory": "retained_memory",
    "startup": "startup",
}


def metric_of(name: str) -> Metric:
    return Metric("ms", name) if name.startswith(KIND_PREFIX) else METRICS[name]


def known_metrics(names: Iterable[str]) -> list[str]:
    """Those of these that this release knows, in the order of a table."""
    given = dict.fromkeys(names)
    kinds = [name for name in given if name.startswith(KIND_PREFIX)]
    return [*(name for name in METRICS if name in given), *kinds]


class Workload(NamedTuple):
    """How requests arrive. Callers and sessions are per process, and the rate is for all."""

    concurrency: int = 1
    rate: float | None = None
    sessions: int = 1
    processes: int = 1


class Sample(NamedTuple):
    """One measurement of one profile, in fresh processes."""

    round: int
    metrics: dict[str, float]
    latencies: list[float]  # in milliseconds, thinned out evenly when there are many
