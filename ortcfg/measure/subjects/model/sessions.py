"""The sessions that serve a request in a worker: one for each model, run in order."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ortcfg.errors import InputError, MeasurementError, OrtError
from ortcfg.measure.inputs.arrays import UNNAMED, Feed, FileFeed
from ortcfg.measure.inputs.generate import required_inputs
from ortcfg.model.source import Model
from ortcfg.profiles.options import quiet_options
from ortcfg.session.session import Session
from ortcfg.settings.values import Settings

RequestInputs = Sequence[Feed]  # one feed for each model
RequestOutputs = list[list[Any]]  # all the outputs of each model


def open_sessions(models: Sequence[Model], settings: Settings) -> list[Session]:
    """A session of each model, all with these settings."""
    return [Session(model.source, quiet_options(settings)) for model in models]


def with_input_name(session: Session, feed: Feed) -> Feed:
    """The feed, with a file's one unnamed array under the name of the model's one input."""
    if not isinstance(feed, FileFeed) or UNNAMED not in feed:
        return feed
    if any(node.name == UNNAMED for node in session.get_inputs()):
        return feed
    names = [node.name for node in required_inputs(session) or session.get_inputs()]
    if len(names) != 1 or len(feed) != 1:
        raise InputError(
            f"'{feed.path}' holds an array with no name, which must be the only one, for a model "
            f"with one input. This model's inputs are: {', '.join(names) or 'none'}. "
            "Write an .npz file with numpy.savez(path, INPUT_NAME=array, ...)."
        )
    return FileFeed({names[0]: feed[UNNAMED]}, feed.path)


def run_feed(session: Session, feed: Feed) -> list[Any]:
    """All the outputs for this feed. If it came from a file, an error names that."""
    if not isinstance(feed, FileFeed):
        return session.run(None, feed)
    try:
        return session.run(None, dict(feed))
    except InputError as error:
        raise InputError(f"With the inputs '{feed.path}': {error}") from None
    except OrtError as error:
        raise OrtError(error.code, f"With the inputs '{feed.path}': {error}") from None


def timed_call(sessions: Sequence[Session], request: RequestInputs) -> Callable[[], object]:
    """A function that serves the request and does nothing else, for the clock to time."""
    runs = [
        partial(session.run, None, dict(feed))
        for session, feed in zip(sessions, request, strict=True)
    ]
    if len(runs) == 1:
        return runs[0]  # Even a loop would show in the latency of a tiny model.
    return lambda: [run() for run in runs]


def checked_outputs(sessions: Sequence[Session], request: RequestInputs) -> RequestOutputs:
    """Serve the request, and refuse an unset output: skipping the work would pass for a gain."""
    all_outputs = []
    for session, feed in zip(sessions, request, strict=True):
        outputs = run_feed(session, feed)
        for node, value in zip(session.get_outputs(), outputs, strict=True):
            if value is None and not node.type.startswith("optional"):
                raise MeasurementError(f"left the output '{node.name}' unset")
        all_outputs.append(outputs)
    return all_outputs
