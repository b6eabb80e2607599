"""`trace recording=`: each model of a recording, with the program's own options and inputs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

from ortcfg.backends.capi.library import runtime
from ortcfg.errors import MeasurementError
from ortcfg.machine.cpus import this_cpu
from ortcfg.measure.host_lock import host_lock
from ortcfg.measure.lab import Candidate
from ortcfg.measure.metrics import counted
from ortcfg.measure.processes import Worker, in_fresh_process
from ortcfg.measure.replay_sessions import (
    Opening,
    bound_call,
    official_errors,
    opening_of,
    prepare,
    values_of,
)
from ortcfg.measure.script import Feed, Script
from ortcfg.measure.trace import ENOUGH_CALLS, profiling_into, read_trace, with_defaults
from ortcfg.measure.trace_events import Trace
from ortcfg.measure.trace_result import TraceResult
from ortcfg.profiles.resolved import Resolved
from ortcfg.recording.summary import percent
from ortcfg.settings.values import Settings


@dataclass
class TraceRecordedCalls:
    """A worker's task. It returns the trace, and the session's providers."""

    folder: Path
    opening: Opening
    feeds: Mapping[int, Feed]
    order: Sequence[int]  # the feed of each call
    seconds: float
    seed: int

    def __call__(self, worker: Worker) -> tuple[Trace, list[str]]:
        with official_errors():
            settings = profiling_into(worker, self.opening.settings)
            session, calls = prepare(self.opening._replace(settings=settings))(), {}
            # Each feed warms up once, and those for which there is no time are not traced.
            deadline = perf_counter() + self.seconds
            for number, feed in self.feeds.items():
                values = values_of(feed, self.folder, self.seed)
                calls[number] = bound_call(session, self.opening.seat, feed, values)
                calls[number]()
                if perf_counter() > deadline:
                    break
            deadline = perf_counter() + self.seconds
            for number in filter(calls.__contains__, self.order):
                calls[number]()
                if perf_counter() > deadline:
                    break
            return read_trace(session, len(calls)), session.get_providers()


@dataclass(frozen=True)
class TracedModel:
    name: str
    share: float  # of the time in the recording's calls
    result: TraceResult

    @property
    def heading(self) -> str:
        return f"{self.name}, with {percent(self.share)} of the time in calls"


@dataclass(frozen=True)
class RecordingTrace:
    """The traces of a recording's models, the costliest first."""

    recording: str
    models: list[TracedModel]
    notes: list[str]

    @property
    def summary(self) -> str:
        """A line for each model."""
        return "\n".join(f"{model.heading}. {model.result.summary}" for model in self.models)

    def to_dict(self) -> dict[str, Any]:
        """The result as data that JSON can hold. `operators` covers all the models."""
        shares: dict[tuple[str, str], float] = defaultdict(float)
        for model in self.models:
            for row in model.result.operators:
                shares[row["type"], row["provider"]] += model.share * row["share"]
        operators = [
            {"type": kind, "provider": provider, "share": share}
            for (kind, provider), share in sorted(shares.items(), key=lambda item: -item[1])
        ]
        return {
            "recording": self.recording,
            "summary": self.summary,
            "operators": operators,
            "models": [model.result.to_dict() | {"share": model.share} for model in self.models],
            "notes": self.notes,
        }


def trace_recording(script: Script, profile: Candidate, arguments: Settings) -> RecordingTrace:
    """Run each model that was called in a fresh process, with the runtime's profiler on.

    Args:
        script: The recording.
        profile: The settings to merge with the program's own, and their name.
        arguments: Any of `seed`, `duration` and `timeout`, already checked.
    """
    total = sum(script.uses[model].seconds for model in script.called_models) or 1.0
    with host_lock():
        models = [
            TracedModel(
                script.uses[model].name,
                script.uses[model].seconds / total,
                _trace_model(script, model, profile, with_defaults(arguments)),
            )
            for model in script.called_models
        ]
    return RecordingTrace(str(script.recording.folder), models, script.notes)


def _trace_model(
    script: Script, model: int, profile: Candidate, arguments: Settings
) -> TraceResult:
    calls = script.some_calls(model, ENOUGH_CALLS, arguments["seed"])
    order = [feed for _, feed in calls]
    task = TraceRecordedCalls(
        script.folder,
        opening_of(script, script.seats[calls[0][0]], profile.settings),
        {feed: script.feeds[feed] for feed in order},
        order,
        arguments["duration"],
        arguments["seed"],
    )
    name = script.uses[model].name
    try:
        traced, providers = in_fresh_process(task, arguments["timeout"], Resolved(*profile))
    except MeasurementError as error:
        raise MeasurementError(f"The model {name} {error}.") from None
    if not traced.calls:
        raise MeasurementError(f"The warm-up of {name} filled the trace. Lower duration=.")
    conditions = (
        f"{counted(len(traced.calls), 'recorded call')} after a warm-up, with the program's "
        f"options and the profile {profile.name}; ONNX Runtime {runtime().version}; {this_cpu()}"
    )
    return TraceResult(
        model=str(script.models[model].path or "(bytes)"),
        profile=profile.name,
        session_providers=providers,
        conditions=conditions,
        trace=traced,
        shapes={},
        input_notes=[],
    )
