"""The sessions that serve a request in a worker: one for each model, run in order."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ortcfg.errors import MeasurementError
from ortcfg.measure.arrays import Feed
from ortcfg.model.source import Model
from ortcfg.profiles.options import quiet_options
from ortcfg.session.session import Session
from ortcfg.settings.values import Settings

RequestInputs = Sequence[Feed]  # one feed for each model
RequestOutputs = list[list[Any]]  # all the outputs of each model


def open_sessions(models: Sequence[Model], settings: Settings) -> list[Session]:
    """A session of each model, all with these settings."""
    return [Session(model.source, quiet_options(settings)) for model in models]


def timed_call(sessions: Sequence[Session], request: RequestInputs) -> Callable[[], object]:
    """A function that serves the request and does nothing else, for the clock to time."""
    runs = [
        partial(session.run, None, feed) for session, feed in zip(sessions, request, strict=True)
    ]
    if len(runs) == 1:
        return runs[0]  # Even a loop would show in the latency of a tiny model.
    return lambda: [run() for run in runs]


def checked_outputs(sessions: Sequence[Session], request: RequestInputs) -> RequestOutputs:
    """Serve the request, and refuse an unset output: skipping the work would pass for a gain."""
    all_outputs = []
    for session, feed in zip(sessions, request, strict=True):
        outputs = session.run(None, feed)
        for node, value in zip(session.get_outputs(), outputs, strict=True):
            if value is None and not node.type.startswith("optional"):
                raise MeasurementError(f"left the output '{node.name}' unset")
        all_outputs.append(outputs)
    return all_outputs
