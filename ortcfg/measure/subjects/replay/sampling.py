"""Taking one sample of a replay: what each worker does, and how their figures add up."""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ortcfg.backends.report import describe
from ortcfg.measure.outputs.comparer import repeated_outputs
from ortcfg.measure.subjects.replay.feeds import Feed, values_of
from ortcfg.measure.subjects.replay.schedule import Schedule
from ortcfg.measure.subjects.replay.sessions import Opening, bound_call, official_errors, prepare
from ortcfg.measure.subjects.replay.timeline import Lane
from ortcfg.measure.workers.consumption import (
    Consumption,
    begin_counting,
    own_usage,
    process_metrics,
)
from ortcfg.measure.workers.processes import Worker
from ortcfg.results.metrics import KIND_PREFIX, Sample

CallKey = tuple[int, int]  # the numbers of a session and of a feed

_SHORTEST_SLEEP = 0.0002  # seconds. A sleep overshoots a shorter pause by too much.
_KEPT_LATENCIES = 200


class Timed(NamedTuple):
    """One call, in seconds."""

    latency: float
    cpu: float  # of its process until the next call, so with the spinning after it
    kind: int


class Replayed(NamedTuple):
    """The figures of one process. Times are in seconds."""

    load: float
    first_calls: list[Timed]
    later_calls: list[Timed]
    usage: Consumption
    skipped: dict[int, dict[str, str]]  # the profile's keys that did not apply, by model
    outputs: dict[CallKey, Any]
    repeated: dict[CallKey, list[Any]]  # the outputs of further calls


@dataclass
class Play:
    """A worker's task: open the sessions of its process, and make their calls in this order."""

    folder: Path
    openings: Sequence[Opening]  # by session
    feeds: Mapping[int, Feed]
    seed: int
    first_calls: Sequence[Lane] = field(default_factory=list)
    warm_ups: Sequence[CallKey] = field(default_factory=list)
    later_calls: Sequence[Lane] = field(default_factory=list)
    # These come after the figures, so that holding their outputs is not the profile's memory.
    compared: Sequence[CallKey] = field(default_factory=list)
    repeated: Sequence[CallKey] = field(default_factory=list)  # some of the compared

    def __call__(self, worker: Worker) -> Replayed:
        with official_errors():
            return self._play(worker)

    def _play(self, worker: Worker) -> Replayed:
        own = {n: o for n, o in enumerate(self.openings) if o.session.process == worker.number}
        openers = {number: prepare(opening) for number, opening in own.items()}
        first_lanes, later_lanes = (
            [lane for lane in lanes if lane.process == worker.number]
            for lanes in (self.first_calls, self.later_calls)
        )
        warm_ups = [key for key in self.warm_ups if key[0] in own]
        keys = {(s.session, s.feed) for lane in (*first_lanes, *later_lanes) for s in lane.steps}
        keys.update(warm_ups)
        values = self._values_for(keys)
        left_out = begin_counting(inputs.values() for inputs in values.values())
        worker.wait_for_all("imported")

        started = time.perf_counter()
        sessions = {number: opener() for number, opener in openers.items()}
        load = time.perf_counter() - started

        def bound(key: CallKey) -> Callable[[], Any]:
            session, feed = key
            setup = own[session].session.setup
            return bound_call(sessions[session], setup, self.feeds[feed], values[feed])

        calls = {key: bound(key) for key in keys}
        first_calls = _follow_all(first_lanes, calls)
        for key in warm_ups:
            calls[key]()
        worker.wait_for_all("warm")
        later_calls = _follow_all(later_lanes, calls)

        # PSS divides each page among the processes that map it, so all must be alive meanwhile.
        worker.wait_for_all("timed")
        usage = own_usage(left_out)
        worker.wait_for_all("counted")

        compared = [key for key in self.compared if key[0] in own]
        outputs, repeated = {}, {}
        for key in compared:
            values = self._values_for({key})  # Made-up values depend on the feeds beside them.
            outputs[key] = bound(key)()
            if key in self.repeated:
                repeated[key] = repeated_outputs(bound(key), outputs[key])
        skipped = {own[n].session.model: describe(sessions[n])["skipped"] for n in own}
        return Replayed(load, first_calls, later_calls, usage, skipped, outputs, repeated)

    def _values_for(self, keys: set[CallKey]) -> dict[int, dict[str, Any]]:
        return values_of(
            {feed: self.feeds[feed] for _, feed in sorted(keys)}, self.folder, self.seed
        )


def _follow_all(lanes: Sequence[Lane], calls: Mapping[CallKey, Callable[[], Any]]) -> list[Timed]:
    if not lanes:
        return []
    with ThreadPoolExecutor(len(lanes)) as pool:
        others = [pool.submit(_follow, lane, calls) for lane in lanes[1:]]
        rows = _follow(lanes[0], calls)
        rows = sorted([*rows, *(row for other in others for row in other.result())])
        cpu = np.diff([*(cpu_at_start for cpu_at_start, _, _ in rows), time.process_time()])
    return [
        Timed(latency, float(used), kind)
        for (_, latency, kind), used in zip(rows, cpu, strict=True)
    ]


def _follow(
    lane: Lane, calls: Mapping[CallKey, Callable[[], Any]]
) -> list[tuple[float, float, int]]:
    """For each call: the process's CPU time at its start, its latency and its kind."""
    rows = []
    for pause, session, feed, kind, _ in lane.steps:
        if pause >= _SHORTEST_SLEEP:
            time.sleep(pause)
        call = calls[session, feed]
        cpu, started = time.process_time(), time.perf_counter()
        call()
        rows.append((cpu, time.perf_counter() - started, kind))
    time.sleep(max(lane.last_pause, 0))
    return rows


def to_sample(round_: int, schedule: Schedule, task: Play, processes: Sequence[Replayed]) -> Sample:
    """One sample, in which each kind of call counts as much as it does in the whole recording."""
    of_first = schedule.weights(task.first_calls, are_first=True)
    of_later = schedule.weights(task.later_calls, are_first=False)
    rows = [(*call, of_first[call.kind]) for p in processes for call in p.first_calls]
    rows += [(*call, of_later[call.kind]) for p in processes for call in p.later_calls]
    seconds, cpu, kinds, weight = np.array(rows).T
    latencies = seconds * 1000

    def percentiles(shares: Any) -> list[float]:
        order = np.argsort(latencies)
        positions = np.searchsorted(weight[order].cumsum() / weight.sum(), shares)
        found: list[float] = latencies[order][positions].tolist()
        return found

    starts = [(p.load, sum(call.latency for call in p.first_calls), p.usage) for p in processes]
    metrics = {
        "mean": float(np.average(latencies, weights=weight)),
        **dict(zip(("p50", "p95", "p99"), percentiles([0.5, 0.95, 0.99]), strict=True)),
        "cpu": float(np.average(cpu, weights=weight)) * 1000,
        **process_metrics(starts),
    }
    for number, kind in enumerate(schedule.kinds):
        if kind.matters and len(schedule.kinds) > 1 and (own := kinds == number).any():
            mean = float(latencies[own] @ weight[own]) / kind.recorded.calls
            metrics[KIND_PREFIX + kind.recorded.name] = mean
    kept = min(len(rows), _KEPT_LATENCIES)
    evenly = percentiles((np.arange(kept) + 0.5) / kept)
    return Sample(round_, metrics, [round(latency, 5) for latency in evenly])
