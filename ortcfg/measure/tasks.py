"""The two things that a worker process is asked to do."""

import sys
import time
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import psutil

from ortcfg.core.library import runtime
from ortcfg.measure.arrays import Feed
from ortcfg.measure.metrics import Workload
from ortcfg.measure.workload import drive
from ortcfg.model.source import Model
from ortcfg.profiles.options import quiet_options
from ortcfg.session.session import Session
from ortcfg.settings.values import Settings

_WARM_UP_SECONDS = 0.05
_SLOW_SECONDS = 0.5
_KEPT_LATENCIES = 500
_MIB = 2**20


def _open(model: Model, settings: Settings) -> Session:
    return Session(model.source, quiet_options(settings))


class Probed(NamedTuple):
    feeds: list[Feed]
    shapes: dict[str, int]
    assumed: dict[str, int]
    outputs: list[list[Any]]


@dataclass
class Probe:
    """Find inputs that work, and the outputs that every profile should give for them."""

    model: Model
    settings: Settings
    feeds: list[Feed] | None
    shapes: dict[str, int]
    seed: int

    def __call__(self) -> Probed:
        from ortcfg.measure.generate import run_generated, shapes_of

        session = _open(self.model, self.settings)
        if self.feeds is None:
            made = run_generated(session, self.shapes, self.seed)
            return Probed([made.feed], made.shapes, made.assumed, [made.outputs])
        outputs = [session.run(None, feed) for feed in self.feeds]
        first, *others = (shapes_of(session.get_inputs(), feed) for feed in self.feeds)
        steady = {n: size for n, size in first.items() if all(o.get(n) == size for o in others)}
        return Probed(self.feeds, steady, {}, outputs)


class Measured(NamedTuple):
    metrics: dict[str, float]
    latencies: list[float]
    outputs: list[list[Any]] | None


@dataclass
class Measure:
    model: Model
    settings: Settings
    feeds: list[Feed]
    workload: Workload
    seconds: float
    wants_outputs: bool

    def __call__(self) -> Measured:
        runtime()  # the same for every profile, so outside the clock
        started = time.perf_counter()
        sessions = [_open(self.model, self.settings) for _ in range(self.workload.sessions)]
        loaded = time.perf_counter()
        sessions[0].run(None, self.feeds[0])
        load, first_run = loaded - started, time.perf_counter() - loaded

        calls = [partial(session.run, None, feed) for feed in self.feeds for session in sessions]
        if first_run < _SLOW_SECONDS:
            drive(calls, self.workload._replace(rate=None), _WARM_UP_SECONDS, 2 * len(calls))
            timing = drive(calls, self.workload, self.seconds)
        else:  # one call warms it, and more rounds say more than more calls would
            for call in calls[1:]:
                call()
            timing = drive(calls, self.workload, self.seconds, fewest=1)

        latencies, process = np.array(timing.latencies) * 1000, psutil.Process()
        p50, p95, p99 = np.percentile(latencies, (50, 95, 99)).tolist()
        metrics = {
            "p50": p50,
            "p95": p95,
            "p99": p99,
            "throughput": len(latencies) / timing.elapsed,
            "cpu": timing.cpu * 1000 / len(latencies),
            "load": load * 1000,
            "first_run": first_run * 1000,
            "startup": (load + first_run) * 1000,
            "retained_memory": process.memory_info().rss / _MIB,
            "peak_memory": peak_memory() / _MIB,
            "threads": process.num_threads() - 1,  # less the one that watches the parent
        }
        kept = latencies[:: -(-len(latencies) // _KEPT_LATENCIES)].round(5).tolist()
        # Last, so that holding them does not count as the profile's memory.
        outputs = [sessions[0].run(None, f) for f in self.feeds] if self.wants_outputs else None
        return Measured(metrics, kept, outputs)


def peak_memory() -> int:
    if sys.platform == "linux":  # where ru_maxrss would start at the parent's peak
        with open("/proc/self/status", "rb") as status:
            return next(int(line.split()[1]) * 1024 for line in status if line.startswith(b"VmHWM"))
    if sys.platform == "win32":
        return int(psutil.Process().memory_info().peak_wset)
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
