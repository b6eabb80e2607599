"""Opening a recorded session again in a worker, as its program did, and calling it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ortcfg.backends.capi.library import runtime
from ortcfg.backends.official import history
from ortcfg.backends.official.package import onnxruntime
from ortcfg.errors import MeasurementError, OrtcfgError
from ortcfg.measure.subjects.replay.feeds import Feed
from ortcfg.measure.subjects.replay.schedule import ReplayedSession, Schedule
from ortcfg.profiles.options import quiet_options
from ortcfg.profiles.rules import settled_for
from ortcfg.recording import layout
from ortcfg.recording.stored import stored_settings
from ortcfg.session.session import Session
from ortcfg.settings.areas.process import CACHE
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.values import Settings


class Opening(NamedTuple):
    """All that a worker needs to open one session."""

    session: ReplayedSession
    file: Path  # the model, or the recording's copy of one that was given as bytes
    settings: Settings  # with the rules applied


def opening_of(schedule: Schedule, session: ReplayedSession, profile: Settings) -> Opening:
    """How this session of this schedule opens under `ortcfg run` with this profile."""
    setup, model = session.setup, schedule.models[session.model]
    if setup.names_profile:
        settings = stored_settings(setup.report("settings", {}))
        settings = settings.without([key for key in settings if _writes_files(key)])
    else:
        settings = settled_for(profile, model, setup.callers)
    if setup.why_not_cached:  # The reason, such as weights from memory, is not replayed.
        settings = settings.without([CACHE])
    file = model.path or schedule.folder / setup.stored_file
    return Opening(session, file, settings)


def prepare(opening: Opening) -> Callable[[], Any]:
    """A function that opens this session and does nothing else, for the clock to time."""
    setup, profile = opening.session.setup, quiet_options(opening.settings)
    source = str(opening.file) if setup.path else opening.file.read_bytes()
    if setup.options is None:
        runtime()
        return partial(Session, source, profile)
    # Imported late: it loads the official API, which the parent process has no use for.
    from ortcfg.backends.official.inference_session import InferenceSession

    # As under `ortcfg run`, options that were seen being made can be cached.
    history.start(is_at_import=True)
    options = _official_options(setup.options)
    if setup.is_from_c and hasattr(options, "use_per_session_threads"):
        options.use_per_session_threads = True  # The program's global pool is not replayed.
    if opening.session.is_inherited:
        options.intra_op_num_threads = 1  # Its other threads stayed in the parent.
    return partial(
        InferenceSession,
        source,
        options,
        list(setup.options.providers.items()) or None,
        profile=profile,
        disabled_optimizers=setup.options.disabled_optimizers or None,
    )


def _official_options(recorded: layout.Options) -> Any:
    options = onnxruntime().SessionOptions()
    for name, value in recorded.attributes.items():
        if hasattr(options, name) and not _writes_files(f"session.{name}"):
            # An enum was stored as its number.
            setattr(options, name, type(getattr(options, name))(value))
    for key, text in recorded.entries.items():
        if not _writes_files(key):
            options.add_session_config_entry(key, text)
    for method, *arguments in recorded.calls:
        getattr(options, method)(*arguments)
    return options


def _writes_files(key: str) -> bool:
    """A replay must not replace what the program saves, such as its optimized model."""
    spec = CATALOGUE.find(key)
    return bool(spec and (spec.writes or spec.leaves_files))


def bound_call(
    session: Any, setup: layout.Setup, feed: Feed, values: dict[str, Any]
) -> Callable[[], Any]:
    """A function that calls this session with this feed's values, as the program did."""
    signature, run_options = feed.signature, None
    # A profile's `run.*` keys do not reach a call that brings options of its own.
    if signature.run_options is not None and setup.options is not None:
        run_options = onnxruntime().RunOptions()
        for key, text in signature.run_options.items():
            run_options.add_run_config_entry(key, text)
    return partial(session.run, signature.outputs or None, values, run_options)


@contextmanager
def official_errors() -> Iterator[None]:
    """Make the official API's errors, which share no narrower base, a failure of the sample."""
    try:
        yield
    except (OrtcfgError, MemoryError):
        raise
    except Exception as error:
        raise MeasurementError(f"failed in the replay: {str(error).strip():.400}") from None
