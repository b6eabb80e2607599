"""Taking one sample: what each worker measures, and how their figures add up."""

import math
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ortcfg.backends.capi.library import runtime
from ortcfg.errors import InputError, OrtError
from ortcfg.measure.subjects.model.sessions import (
    RequestInputs,
    RequestOutputs,
    checked_outputs,
    open_sessions,
    timed_call,
)
from ortcfg.measure.subjects.model.workload import Timing, drive
from ortcfg.measure.workers.consumption import (
    Consumption,
    begin_counting,
    own_usage,
    process_metrics,
)
from ortcfg.measure.workers.processes import Worker
from ortcfg.model.source import Model
from ortcfg.results.metrics import Sample, Workload
from ortcfg.session.session import Session
from ortcfg.settings.values import Settings

_WARM_UP_SECONDS = 0.05
_SLOW_SECONDS = 0.5
_KEPT_LATENCIES = 500


class Measured(NamedTuple):
    """The figures of one process. Times are in seconds."""

    load: float
    first_run: float
    timing: Timing
    usage: Consumption
    outputs: dict[int, RequestOutputs]


@dataclass
class FillCache:
    """A worker's task: open the models once, so that the samples find a warm cache."""

    models: Sequence[Model]
    settings: Settings

    def __call__(self, worker: Worker) -> None:
        open_sessions(self.models, self.settings)


@dataclass
class Measure:
    """A worker's task: open the models, warm them up, and serve requests."""

    models: Sequence[Model]
    settings: Settings
    requests: dict[int, RequestInputs]  # by their positions among all the requests
    workload: Workload
    seconds: float
    wanted_outputs: Collection[int]  # the positions of the requests whose outputs are returned

    def __call__(self, worker: Worker) -> Measured:
        runtime()  # Loading the library costs every profile the same, so it is not timed.
        left_out = begin_counting(
            [value for feed in request for value in feed.values()]
            for request in self.requests.values()
        )
        worker.wait_for_all("imported")
        started = time.perf_counter()
        copies = [open_sessions(self.models, self.settings) for _ in range(self.workload.sessions)]
        load = time.perf_counter() - started
        try:
            return self._serve(worker, copies, load, left_out)
        except (InputError, OrtError):
            # A timed call does not know its file, so the requests run again to find and name it.
            for request in self.requests.values():
                checked_outputs(copies[0], request)
            raise

    def _serve(
        self, worker: Worker, copies: list[list[Session]], load: float, left_out: int
    ) -> Measured:
        requests = list(self.requests.values())
        calls = [timed_call(sessions, request) for request in requests for sessions in copies]
        started = time.perf_counter()
        calls[0]()
        first_run = time.perf_counter() - started
        if first_run < _SLOW_SECONDS:
            drive(calls, self.workload._replace(rate=None), _WARM_UP_SECONDS, fewest=2)
            fewest = 5
        else:
            # One call warms a slow model, and time is better spent on more rounds than on calls.
            for call in calls[1:]:
                call()
            fewest = 1

        worker.wait_for_all("warm")
        workload = self.workload
        if workload.rate:
            # The processes share the rate, and take turns as they would behind a load balancer.
            time.sleep(worker.number / workload.rate)
            workload = workload._replace(rate=workload.rate / workload.processes)
        timing = drive(calls, workload, self.seconds, fewest, whole_passes=True)

        # PSS divides each page among the processes that map it, so all must be alive meanwhile.
        worker.wait_for_all("timed")
        usage = own_usage(left_out)
        worker.wait_for_all("counted")

        # The outputs come last, so that holding them does not count as the profile's memory.
        wanted = self.wanted_outputs if worker.number == 0 else ()
        outputs = {n: checked_outputs(copies[0], self.requests[n]) for n in wanted}
        return Measured(load, first_run, timing, usage, outputs)


def to_sample(round_: int, processes: Sequence[Measured]) -> Sample:
    """One sample for this round, from the figures of processes that ran at the same time."""
    latencies = np.concatenate([process.timing.latencies for process in processes]) * 1000
    p50, p95, p99 = np.percentile(latencies, (50, 95, 99)).tolist()
    metrics = {
        "p50": p50,
        "p95": p95,
        "p99": p99,
        "throughput": sum(len(p.timing.latencies) / p.timing.elapsed for p in processes),
        "cpu": sum(process.timing.cpu for process in processes) * 1000 / len(latencies),
        **process_metrics([(p.load, p.first_run, p.usage) for p in processes]),
    }
    stride = math.ceil(len(latencies) / _KEPT_LATENCIES)
    return Sample(round_, metrics, latencies[::stride].round(5).tolist())
