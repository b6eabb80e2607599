"""Calling sessions as a workload says, and timing the calls."""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ortcfg.measure.metrics import Workload


class Timing(NamedTuple):
    latencies: list[float]  # all in seconds
    elapsed: float
    cpu: float


def drive(
    calls: Sequence[Callable[[], object]], workload: Workload, seconds: float, fewest: int = 5
) -> Timing:
    """Make the calls in turn, for about this long, and at least `fewest` of them."""
    fewest = max(fewest, len(calls), workload.concurrency)
    paced_total = max(fewest, math.ceil(seconds * workload.rate)) if workload.rate else math.inf
    tickets = itertools.count()
    latencies: list[float] = []

    def caller() -> None:
        for ticket in tickets:
            begun = time.perf_counter()
            if ticket >= paced_total or (ticket >= fewest and begun > start + seconds):
                return
            if workload.rate:
                # Counted from when it was due, so a backlog shows up as latency.
                begun = start + ticket / workload.rate
                _sleep_until(begun)
            calls[ticket % len(calls)]()
            latencies.append(time.perf_counter() - begun)

    with ThreadPoolExecutor(workload.concurrency) as pool:
        start, cpu_at_start = time.perf_counter(), time.process_time()
        others = [pool.submit(caller) for _ in range(workload.concurrency - 1)]
        caller()
        for other in others:
            other.result()
        if workload.rate:
            _sleep_until(start + len(latencies) / workload.rate)  # spinning is part of the cost
        return Timing(latencies, time.perf_counter() - start, time.process_time() - cpu_at_start)


def _sleep_until(moment: float) -> None:
    if (remaining := moment - time.perf_counter()) > 0:
        time.sleep(remaining)
