"""Calling sessions as a workload says, and timing the calls."""

import itertools
import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ortcfg.results.metrics import Workload


class Timing(NamedTuple):
    """All in seconds."""

    latencies: list[float]
    elapsed: float
    cpu: float


def drive(
    calls: Sequence[Callable[[], object]],
    workload: Workload,
    seconds: float,
    fewest: int = 5,
    whole_passes: bool = False,
) -> Timing:
    """Make the calls in turn, over and over, in this process.

    Args:
        calls: One function for each request. Each is called at least once.
        workload: How many threads call, and at what rate.
        seconds: About how long to go on.
        fewest: The fewest requests to make, however long they take.
        whole_passes: Whether to finish the last pass, so that every call is made equally often.
    """
    step = len(calls) if whole_passes else 1
    fewest = max(fewest, len(calls), workload.concurrency)
    total = math.inf
    if workload.rate:
        total = math.ceil(max(fewest, seconds * workload.rate) / step) * step
    numbers = itertools.count()  # shared by the callers: taking the next one is atomic
    latencies: list[float] = []
    lock = threading.Lock()

    def caller() -> None:
        nonlocal total
        for number in numbers:
            begun = time.perf_counter()
            if number >= fewest and begun > start + seconds:
                with lock:
                    total = min(total, math.ceil(number / step) * step)
            if number >= total:
                return
            if workload.rate:
                # Latency counts from when the request was due, so that a backlog shows in it.
                begun = start + number / workload.rate
                _sleep_until(begun)
            calls[number % len(calls)]()
            latencies.append(time.perf_counter() - begun)

    with ThreadPoolExecutor(workload.concurrency) as pool:
        start, cpu_at_start = time.perf_counter(), time.process_time()
        others = [pool.submit(caller) for _ in range(workload.concurrency - 1)]
        caller()
        for other in others:
            other.result()
        if workload.rate:
            # Threads that spin in the pause after the last request are part of its cost.
            _sleep_until(start + len(latencies) / workload.rate)
        return Timing(latencies, time.perf_counter() - start, time.process_time() - cpu_at_start)


def _sleep_until(moment: float) -> None:
    if (remaining := moment - time.perf_counter()) > 0:
        time.sleep(remaining)
