"""Taking one sample of a replay: what each worker does, and how their figures add up."""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ortcfg.backends.report import describe
from ortcfg.measure.metrics import Sample
from ortcfg.measure.output_check import repeated_outputs
from ortcfg.measure.processes import Worker
from ortcfg.measure.replay_sessions import Opening, bound_call, official_errors, prepare, values_of
from ortcfg.measure.sampling import Consumption, own_usage, process_metrics
from ortcfg.measure.script import Feed, Lane

_SHORTEST_SLEEP = 0.0002  # seconds. A sleep overshoots a shorter pause by too much.
_KEPT_LATENCIES = 200


class Timed(NamedTuple):
    """One call, in seconds."""

    cpu_at_start: float
    latency: float
    model: int


class Replayed(NamedTuple):
    """The figures of one process. Times are in seconds."""

    load: float
    first_run: float
    calls: list[Timed]
    cpu_at_end: float
    usage: Consumption
    outputs: dict[tuple[int, int], Any]  # by the numbers of the seat and the feed
    skipped: dict[int, dict[str, str]]  # the profile's keys that did not apply, by model
    repeated: dict[tuple[int, int], list[Any]]  # of further calls, where those were asked for


@dataclass
class FillCache:
    """A worker's task: open each session once, so that the samples find a warm cache."""

    openings: Sequence[Opening]

    def __call__(self, worker: Worker) -> None:
        with official_errors():
            for opening in self.openings:
                prepare(opening)()


@dataclass
class Play:
    """A worker's task: open the sessions of its process, warm them up, and make its calls."""

    folder: Path
    openings: Sequence[Opening]  # by seat
    feeds: Mapping[int, Feed]
    warm_ups: Mapping[int, list[int]]  # each seat's feeds. There is always time for the first.
    lanes: Sequence[Lane]
    warm_up_seconds: float
    seed: int
    repeats_first_calls: bool

    def __call__(self, worker: Worker) -> Replayed:
        with official_errors():
            return self._play(worker)

    def _play(self, worker: Worker) -> Replayed:
        own = {
            n: each for n, each in enumerate(self.openings) if each.seat.process == worker.number
        }
        openers = {seat: prepare(opening) for seat, opening in own.items()}
        wanted = [(seat, feed) for seat in own for feed in self.warm_ups.get(seat, ())]
        feeds = {feed for _, feed in wanted}
        values = {feed: values_of(self.feeds[feed], self.folder, self.seed) for feed in feeds}
        worker.wait_for_all("imported")
        started = time.perf_counter()
        sessions = {seat: opener() for seat, opener in openers.items()}
        load = time.perf_counter() - started

        calls = {
            (seat, feed): bound_call(sessions[seat], own[seat].seat, self.feeds[feed], values[feed])
            for seat, feed in wanted
        }
        firsts = [(seat, feeds[0]) for seat, feeds in self.warm_ups.items() if seat in own]
        started = time.perf_counter()
        outputs = {first: calls[first]() for first in firsts}
        first_run = time.perf_counter() - started
        repeated = {}
        if self.repeats_first_calls:
            repeated = {first: repeated_outputs(calls[first], outputs[first]) for first in firsts}
        for seat, feed in wanted:
            if time.perf_counter() - started < self.warm_up_seconds:
                outputs.setdefault((seat, feed), calls[seat, feed]())

        worker.wait_for_all("warm")
        lanes = [lane for lane in self.lanes if lane.process == worker.number]
        with ThreadPoolExecutor(max(len(lanes), 1)) as pool:
            others = [pool.submit(self._follow, lane, calls) for lane in lanes[1:]]
            timed = self._follow(lanes[0], calls) if lanes else []
            timed += [call for other in others for call in other.result()]
            cpu_at_end = time.process_time()

        # PSS divides each page among the processes that map it, so all must be alive meanwhile.
        worker.wait_for_all("timed")
        usage = own_usage()
        worker.wait_for_all("counted")
        skipped = {own[seat].seat.model: describe(sessions[seat])["skipped"] for seat in own}
        return Replayed(
            load, first_run, sorted(timed), cpu_at_end, usage, outputs, skipped, repeated
        )

    def _follow(
        self, lane: Lane, calls: Mapping[tuple[int, int], Callable[[], Any]]
    ) -> list[Timed]:
        timed = []
        for pause, seat, feed in lane.steps:
            if pause >= _SHORTEST_SLEEP:
                time.sleep(pause)
            call, model = calls[seat, feed], self.openings[seat].seat.model
            cpu, started = time.process_time(), time.perf_counter()
            call()
            timed.append(Timed(cpu, time.perf_counter() - started, model))
        time.sleep(max(lane.last_pause, 0))
        return timed


def to_sample(round_: int, processes: Sequence[Replayed], weights: Mapping[int, float]) -> Sample:
    """One sample, in which each model counts as much as it does in the whole recording.

    Args:
        round_: The round's number.
        processes: The figures of the processes, which ran at the same time.
        weights: For each model, how many recorded calls one replayed call stands for.
    """
    calls = [call for process in processes for call in process.calls]
    weight = np.array([weights[call.model] for call in calls])
    latencies = np.array([call.latency for call in calls]) * 1000
    # A call is charged with its process's CPU time until the next, so with the spinning after it.
    cpu = np.concatenate(
        [np.diff([*(call.cpu_at_start for call in p.calls), p.cpu_at_end]) for p in processes]
    )

    def percentiles(shares: Any) -> list[float]:
        order = np.argsort(latencies)
        positions = np.searchsorted(weight[order].cumsum() / weight.sum(), shares)
        found: list[float] = latencies[order][positions].tolist()
        return found

    metrics = {
        "mean": float(np.average(latencies, weights=weight)),
        **dict(zip(("p50", "p95", "p99"), percentiles([0.5, 0.95, 0.99]), strict=True)),
        "cpu": float(np.average(cpu, weights=weight)) * 1000,
        **process_metrics([(p.load, p.first_run, p.usage) for p in processes]),
    }
    kept = min(len(calls), _KEPT_LATENCIES)
    evenly = percentiles((np.arange(kept) + 0.5) / kept)
    return Sample(round_, metrics, [round(latency, 5) for latency in evenly])
