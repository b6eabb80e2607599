"""What is measured, and under which workload."""

import math
from typing import NamedTuple


class Metric(NamedTuple):
    unit: str
    label: str
    higher_is_better: bool = False


# A sample need not have them all: it may come from an older release, or from a system without PSS.
METRICS = {
    "mean": Metric("ms", "mean latency"),  # only of a replay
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


class Workload(NamedTuple):
    """How requests arrive. Callers and sessions are per process, and the rate is for all."""

    concurrency: int = 1
    rate: float | None = None
    sessions: int = 1
    processes: int = 1

    def __str__(self) -> str:
        pace = f"{self.rate:g} requests/s" if self.rate else "back to back"
        each = f"{counted(self.concurrency, 'caller')}, {counted(self.sessions, 'session')}"
        if self.processes > 1:
            return f"{self.processes} processes, each with {each}, {pace}"
        return f"{each}, {pace}"


class Sample(NamedTuple):
    """One measurement of one profile, in fresh processes."""

    round: int
    metrics: dict[str, float]
    latencies: list[float]  # in milliseconds, thinned out evenly when there are many


def counted(number: int, noun: str) -> str:
    """Such as "1 round" or "3 rounds"."""
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def rounded(value: float, digits: int = 3) -> str:
    """A number with about this many significant digits, and never an exponent."""
    magnitude = math.floor(math.log10(value)) if value > 0 else 0
    decimals = min(max(digits - 1 - magnitude, 0), 6)
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").removesuffix(".") if decimals else text


def with_unit(value: float, metric: str) -> str:
    """Such as "12.3 ms"."""
    return f"{rounded(value)} {METRICS[metric].unit}".strip()
