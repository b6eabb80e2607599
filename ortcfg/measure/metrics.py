"""What is measured, and under which workload."""

from typing import NamedTuple


class Metric(NamedTuple):
    unit: str
    label: str
    higher_is_better: bool = False


METRICS = {
    "p50": Metric("ms", "p50 latency"),
    "p95": Metric("ms", "p95 latency"),
    "p99": Metric("ms", "p99 latency"),
    "throughput": Metric("/s", "throughput", higher_is_better=True),
    "cpu": Metric("ms", "CPU per request"),
    "load": Metric("ms", "load"),
    "first_run": Metric("ms", "first run"),
    "startup": Metric("ms", "load and first run"),
    "peak_memory": Metric("MiB", "peak memory"),
    "retained_memory": Metric("MiB", "retained memory"),
    "threads": Metric("", "threads"),
}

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
    concurrency: int = 1
    rate: float | None = None
    sessions: int = 1

    def __str__(self) -> str:
        pace = f"{self.rate:g} requests/s" if self.rate else "back to back"
        return f"{self.concurrency} caller(s), {self.sessions} session(s), {pace}"


class Sample(NamedTuple):
    """What one process measured."""

    round: int
    metrics: dict[str, float]
    latencies: list[float]  # in milliseconds, thinned out evenly when there are many


def with_unit(value: float, metric: str) -> str:
    digits = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{digits} {METRICS[metric].unit}".strip()
