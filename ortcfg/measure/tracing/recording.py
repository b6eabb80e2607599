"""`trace recording=`: each kind of call in a recording, with the program's options and inputs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter

from ortcfg.backends.capi.library import runtime
from ortcfg.errors import MeasurementError
from ortcfg.machine.cpus import this_cpu
from ortcfg.measure.host_lock import host_lock
from ortcfg.measure.subjects.replay.feeds import Feed, values_of
from ortcfg.measure.subjects.replay.schedule import Schedule
from ortcfg.measure.subjects.replay.sessions import (
    Opening,
    bound_call,
    official_errors,
    opening_of,
    prepare,
)
from ortcfg.measure.subjects.subject import Candidate
from ortcfg.measure.tracing.model import ENOUGH_CALLS, profiling_into, read_trace, with_defaults
from ortcfg.measure.workers.processes import Worker, in_fresh_process
from ortcfg.profiles.resolved import Resolved
from ortcfg.recording.place import held_for_replay
from ortcfg.reports.recording_trace import RecordingTrace, TracedKind, TracedModel
from ortcfg.reports.trace import TraceResult
from ortcfg.reports.words import counted
from ortcfg.results.trace_events import NodeTime, Trace
from ortcfg.settings.values import Settings


@dataclass
class TraceRecordedCalls:
    """A worker's task. It returns the trace, and the session's providers."""

    folder: Path
    opening: Opening
    feeds: Mapping[int, Feed]
    warm_ups: Sequence[int]
    order: Sequence[int]  # the feed of each call
    seconds: float
    seed: int

    def __call__(self, worker: Worker) -> tuple[Trace, list[str]]:
        with official_errors():
            settings = profiling_into(worker, self.opening.settings)
            session, setup = (
                prepare(self.opening._replace(settings=settings))(),
                self.opening.session.setup,
            )
            values = values_of(self.feeds, self.folder, self.seed)
            calls = {
                n: bound_call(session, setup, feed, values[n]) for n, feed in self.feeds.items()
            }
            for number in self.warm_ups:
                calls[number]()

            deadline = perf_counter() + self.seconds
            for number in self.order:
                calls[number]()
                if perf_counter() > deadline:
                    break
            return read_trace(session, len(self.warm_ups)), session.get_providers()


def trace_recording(schedule: Schedule, profile: Candidate, arguments: Settings) -> RecordingTrace:
    """Run each of the main kinds of call in a fresh process, with the runtime's profiler on.

    Args:
        schedule: The recording.
        profile: The settings to merge with the program's own, and their name.
        arguments: Any of `seed`, `duration` and `timeout`, already checked.
    """
    by_model = defaultdict(list)
    with held_for_replay(schedule.folder), host_lock():
        for number in schedule.main_kinds:
            kind = schedule.kinds[number]
            result = _trace_kind(schedule, number, profile, with_defaults(arguments))
            by_model[kind.model].append(TracedKind(kind.recorded, result))
    total = sum(schedule.uses[model].seconds for model in by_model) or 1.0
    models = [
        TracedModel(
            schedule.uses[n].name, schedule.uses[n].seconds / total, _together(kinds), kinds
        )
        for n, kinds in sorted(by_model.items())
    ]
    return RecordingTrace(str(schedule.recording.folder), models, schedule.notes)


def _together(kinds: Sequence[TracedKind]) -> TraceResult:
    """A node's time is its mean over all the calls. The timelines are the commonest kind's."""
    calls = sum(kind.recorded.calls for kind in kinds)
    times: dict[tuple[str, str, str], float] = defaultdict(float)
    for kind in kinds:
        for name, operator, provider, ms in kind.result.trace.nodes:
            times[name, operator, provider] += ms * kind.recorded.calls / calls
    nodes = sorted((NodeTime(*node, ms) for node, ms in times.items()), key=lambda node: -node.ms)
    commonest = max(kinds, key=lambda kind: kind.recorded.calls).result
    return replace(commonest, trace=commonest.trace._replace(nodes=nodes))


def _trace_kind(
    schedule: Schedule, kind: int, profile: Candidate, arguments: Settings
) -> TraceResult:
    calls = schedule.some_calls(kind, ENOUGH_CALLS, arguments["seed"])
    order, session = [feed for _, feed in calls], schedule.sessions[calls[0][0]]
    # Each feed warms up once, as far as there is time. A very slow call gains little from that.
    warm_ups, seconds_left = [], arguments["duration"]
    for feed in dict.fromkeys(order):
        seconds_left -= schedule.seconds_of(feed)
        if seconds_left >= 0:
            warm_ups.append(feed)
    task = TraceRecordedCalls(
        schedule.folder,
        opening_of(schedule, session, profile.settings),
        {feed: schedule.feeds[feed] for feed in order},
        warm_ups,
        order,
        arguments["duration"],
        arguments["seed"],
    )
    name = schedule.uses[session.model].name
    try:
        traced, providers = in_fresh_process(task, arguments["timeout"], Resolved(*profile))
    except MeasurementError as error:
        raise MeasurementError(f"The model {name} {error}.") from None
    if not traced.calls:
        raise MeasurementError(f"The warm-up of {name} filled the trace. Lower duration=.")

    conditions = (
        f"{counted(len(traced.calls), 'recorded call')}, with the program's options and the "
        f"profile {profile.name}; ONNX Runtime {runtime().version}; {this_cpu()}"
    )
    return TraceResult(
        model=str(schedule.models[session.model].path or "(bytes)"),
        profile=profile.name,
        session_providers=providers,
        conditions=conditions,
        trace=traced,
        shapes={},
        input_notes=[],
    )
