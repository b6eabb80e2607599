"""`trace`: where a model's time goes, from the runtime's own profiler."""

import json
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ortcfg.backends.capi.library import runtime
from ortcfg.errors import MeasurementError
from ortcfg.machine.cpus import this_cpu
from ortcfg.measure.host_lock import host_lock
from ortcfg.measure.inputs.arrays import InputsLike
from ortcfg.measure.subjects.model.probe import plan_probe
from ortcfg.measure.subjects.model.sessions import RequestInputs, checked_outputs, open_sessions
from ortcfg.measure.subjects.model_files import FileWatch, settings_of_model
from ortcfg.measure.subjects.subject import Candidate
from ortcfg.measure.workers.processes import LONGEST_WAIT, Worker, in_fresh_process
from ortcfg.model.source import Model
from ortcfg.reports.trace import TraceResult
from ortcfg.reports.words import counted
from ortcfg.results.trace_events import Trace, summarize
from ortcfg.settings.areas.diagnostics import PROFILE_PREFIX, PROFILING
from ortcfg.settings.values import Settings

_DEFAULTS = {"seed": 0, "duration": 1.0, "timeout": LONGEST_WAIT}
ENOUGH_CALLS = 100  # More would only make a larger trace to read.
_FIRST_TO_ESCAPE_NAMES = 31  # Earlier runtimes write a node's name into their JSON as it is.
_RAW_NAME = re.compile(r'(?<="ph" : "X","name" :)"(.*?)"(?=,"args" : \{)', re.DOTALL)


@dataclass
class TraceCalls:
    """A worker's task. It returns the trace, and the session's providers."""

    model: Model
    settings: Settings
    requests: Sequence[RequestInputs]
    seconds: float

    def __call__(self, worker: Worker) -> tuple[Trace, list[str]]:
        sessions = open_sessions([self.model], profiling_into(worker, self.settings))
        # Each request warms up once, because the first call of every new shape allocates.
        for request in self.requests:
            checked_outputs(sessions, request)
        deadline, calls = time.perf_counter() + self.seconds, 0
        while calls == 0 or (calls < ENOUGH_CALLS and time.perf_counter() < deadline):
            for request in self.requests:
                checked_outputs(sessions, request)
            calls += len(self.requests)
        [session] = sessions
        return read_trace(session, len(self.requests)), session.get_providers()


def profiling_into(worker: Worker, settings: Settings) -> Settings:
    """These settings, with the profiler on and writing to this worker's folder."""
    return settings.changed({PROFILING: True, PROFILE_PREFIX: str(worker.file("trace"))})


def read_trace(session: Any, warm_up_calls: int) -> Trace:
    """End this session's profiling, and sum up all but these first calls."""
    try:
        # Reading it as text would turn a carriage return in a name into a line feed.
        text = Path(session.end_profiling()).read_bytes().decode("utf-8", "replace")
        if runtime().minor < _FIRST_TO_ESCAPE_NAMES:
            text = _RAW_NAME.sub(lambda name: json.dumps(name[1]), text)
        events = json.loads(text)
    except (OSError, ValueError) as error:
        raise MeasurementError(f"left a trace that cannot be read ({error})") from None
    return summarize(events, warm_up_calls)


def with_defaults(arguments: Settings) -> Settings:
    """These arguments of `trace`, with a value for each that has a default."""
    return arguments.changed({k: v for k, v in _DEFAULTS.items() if k not in arguments})


def trace(
    model: Model, profile: Candidate, inputs: InputsLike | None, arguments: Settings
) -> TraceResult:
    """Run a model in a fresh process, with the runtime's profiler on.

    Args:
        model: The model.
        profile: The settings to open it with, and their name.
        inputs: The user's inputs, or None to generate them.
        arguments: Any of `shapes`, `seed`, `duration` and `timeout`, already checked.
    """
    arguments = with_defaults(arguments)
    # Only the traced session may profile, and only into the worker's folder.
    settings = settings_of_model(profile.settings, model).changed(
        {PROFILING: None, PROFILE_PREFIX: None}
    )
    probe = plan_probe([model], [settings], inputs, arguments)
    with host_lock():
        files = FileWatch([model], [settings])
        try:
            probed = in_fresh_process(probe, arguments["timeout"])
            requests = probed.requests[: min(probed.per_sample, ENOUGH_CALLS)]
            task = TraceCalls(model, settings, requests, arguments["duration"])
            traced, providers = in_fresh_process(task, arguments["timeout"])
        except MeasurementError as error:
            raise MeasurementError(f"The model {model} {error}.") from None
        files.require_unchanged()
    if not traced.calls:
        raise MeasurementError(
            "The warm-up alone filled the runtime's trace. Trace fewer or smaller inputs."
        )
    notes = [f"Assumed shapes.{name}={size}." for name, size in probed.assumed.items()]
    notes += probed.notes
    if len(requests) < len(probed.requests):
        notes.append(f"Traced {len(requests)} of the {len(probed.requests)} inputs.")
    conditions = [
        ", ".join(f"{name}={size}" for name, size in probed.shapes.items()),
        f"{counted(len(traced.calls), 'call')} after a warm-up, with the profile {profile.name}",
        f"ONNX Runtime {runtime().version}",
        this_cpu(),
    ]
    return TraceResult(
        model=str(model.path or "(bytes)"),
        profile=profile.name,
        session_providers=providers,
        conditions="; ".join(part for part in conditions if part),
        trace=traced,
        shapes=probed.shapes,
        input_notes=notes,
    )
