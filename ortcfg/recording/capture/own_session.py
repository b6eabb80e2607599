"""Wrapping `ortcfg.Session` from outside, so that it costs nothing while nobody records."""

import sys
from functools import partial, wraps
from typing import Any

from ortcfg.backends.capi.library import runtime
from ortcfg.profiles.chosen import is_unnamed
from ortcfg.recording.capture.observations import Call, Opened, before_open
from ortcfg.recording.capture.recorder import Recorder
from ortcfg.recording.capture.setups import setup_of
from ortcfg.recording.capture.wrapping import record_awaited_calls, record_calls


def wrap(recorder: Recorder) -> None:
    """Tell this recorder of every `Session` and call from now on. Its module must have run."""
    session_class = sys.modules["ortcfg.session.session"].Session
    construct, close = session_class.__init__, session_class.close

    @wraps(construct)
    def recorded_construct(session: Any, /, *arguments: Any, **keywords: Any) -> None:
        before = before_open()
        construct(session, *arguments, **keywords)
        recorder.opened(
            before, "opened", lambda: _opened(session_class, session, *arguments, **keywords)
        )

    @wraps(close)
    def recorded_close(session: Any) -> None:
        close(session)
        recorder.closed(id(session))

    session_class.__init__, session_class.close = recorded_construct, recorded_close
    record_calls(recorder, session_class, "run", partial(_call, "run"))
    if hasattr(session_class, "arun"):
        record_awaited_calls(recorder, session_class, "arun", partial(_call, "arun"))


def _opened(cls: Any, session: Any, /, model: Any, profile: Any = None, **others: Any) -> Opened:
    """The getters are taken from `cls`, because the program's subclass may have its own."""
    source = bytes(model) if isinstance(model, bytes | bytearray | memoryview) else model
    setup = setup_of(session, source, cls.get_providers(session), not is_unnamed(profile))
    inputs = [*cls.get_inputs(session), *cls.get_overridable_initializers(session)]
    return Opened(session, setup, source, inputs, cls.get_outputs(session), runtime().version)


def _call(
    method: str,
    session: Any,
    output_names: Any,
    input_feed: Any,
    run_options: Any = None,
    **others: Any,
) -> Call:
    return Call(session, method, input_feed, output_names, run_options)
