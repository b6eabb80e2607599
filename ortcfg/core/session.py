"""A native session, and the runner that the C extension makes for it."""

import weakref
from functools import cache

from ortcfg.core import _run
from ortcfg.core.allocator_info import input_info
from ortcfg.core.describe import describe
from ortcfg.core.library import Pointer, address, runtime
from ortcfg.core.options import NativeOptions
from ortcfg.core.providers import CPU, remedy_for
from ortcfg.core.signature import Signature
from ortcfg.errors import OrtError, StateError
from ortcfg.model.description import Description
from ortcfg.model.source import Model
from ortcfg.settings.areas.graph import DENORMALS
from ortcfg.settings.areas.threads import EXECUTION_MODE, INTRA_THREADS
from ortcfg.settings.conflicts import uses_shared_pool
from ortcfg.settings.values import Settings
from ortcfg.support.locks import after_fork
from ortcfg.support.log import warn

_CLOSED = "The session is closed."
_FORKED = (
    "This session was opened before a fork, and its threads did not come along. Open it in the "
    "child, start processes with 'spawn', or give it session.intra_op_num_threads=1."
)
_FORKED_IN_USE = "The process was forked while this session was running. Open it in the child."


class _Handles:
    """The native objects. Each run holds a reference, so the last one out releases them."""

    def __init__(self, session: Pointer, options: NativeOptions, model: Model) -> None:
        # In the order of their release. ORT may read the model's bytes in place, and the
        # options own the custom-op libraries.
        self.session, self.options, self.model = session, options, model


class NativeSession:
    def __init__(self, model: Model, settings: Settings, known: Description | None = None) -> None:
        _bind_run_path()
        options = NativeOptions(settings)
        session = _create(model, options, settings)
        self.providers = options.providers
        self.description = known or describe(session)
        self.runner = _run.Runner(
            Signature(self.description),
            _Handles(session, options, model),
            address(session),
            address(options.run),
            input_info(self.providers == [CPU]).address,
            settings.get(DENORMALS, False),
        )
        self._survives_fork = (
            settings.get(INTRA_THREADS) == 1
            and settings.get(EXECUTION_MODE) != "parallel"
            and not uses_shared_pool(settings)
            and self.providers == [CPU]
        )
        _open_sessions.add(self)

    def end_profiling(self) -> str:
        handles, ort = self.runner.owner(), runtime()
        return ort.take_text(ort.get("SessionEndProfiling", handles.session, ort.allocator))

    def close(self) -> None:
        _open_sessions.discard(self)
        self.runner.close(_CLOSED)

    def _after_fork(self) -> None:
        # Releasing it would wait for threads that are gone, or for a lock that one of them held.
        if not self._survives_fork or self.runner.is_running():
            _run.keep_forever(self.runner.owner())
            self.runner.close(_FORKED_IN_USE if self._survives_fork else _FORKED)
            _open_sessions.discard(self)


def open_native(model: Model, settings: Settings) -> NativeSession:
    """Open a session. An optional provider may fail as late as this, when it meets its device."""
    try:
        return NativeSession(model, settings)
    except OrtError as error:
        providers = list(settings.get("providers", ()))
        optional = [provider for provider in providers if provider.optional]
        if not optional:
            remedies = [remedy_for(provider) for provider in providers if provider.name != "cpu"]
            raise OrtError(error.code, "\n".join([str(error), *remedies])) from None
        providers.remove(optional[0])
        session = open_native(model, settings.changed({"providers": tuple(providers)}))
        warn(f"Going on without the optional provider {optional[0].name}: {error}")
        return session


def _create(model: Model, options: NativeOptions, settings: Settings) -> Pointer:
    ort, environment = runtime(), options.environment._handle
    # The first session of a process sets its caller's float mode for good, so put it back.
    mode = _run.float_mode()
    try:
        if settings.get(DENORMALS):
            _run.flush_denormals()
        if isinstance(content := model.source, bytes):
            return ort.own(
                "CreateSessionFromArray", environment, content, len(content), options.session
            )
        return ort.own("CreateSession", environment, str(content), options.session)
    except OrtError as error:
        raise OrtError(error.code, f"Cannot load the model {model}: {error}") from None
    finally:
        _run.set_float_mode(mode)


@cache
def _bind_run_path() -> None:
    ort = runtime()
    _run.bind(address(ort.api), address(ort.allocator), ort.check, StateError)


_open_sessions: "weakref.WeakSet[NativeSession]" = weakref.WeakSet()


@after_fork
def _disown_inherited_sessions() -> None:
    for session in list(_open_sessions):
        session._after_fork()
