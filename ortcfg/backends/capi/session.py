"""A native session, and the runner that the C extension makes for it."""

from contextlib import suppress

from ortcfg.backends.capi import _run
from ortcfg.backends.capi.allocator_info import input_info
from ortcfg.backends.capi.describe import describe
from ortcfg.backends.capi.library import Pointer, address, runtime
from ortcfg.backends.capi.options import NativeOptions, NativeRunOptions, run_settings
from ortcfg.backends.capi.signature import Signature
from ortcfg.errors import OrtError, StateError
from ortcfg.model.description import Description
from ortcfg.model.source import Model
from ortcfg.plan import huge_pages
from ortcfg.plan.plan import Plan
from ortcfg.plan.providers import CPU
from ortcfg.settings.areas.graph import DENORMALS
from ortcfg.settings.areas.memory import SHARED_ARENA
from ortcfg.settings.areas.run import SHRINKAGE
from ortcfg.settings.values import Settings
from ortcfg.support.locks import Once

CLOSED = "The session is closed."

_run_path_is_bound: Once[bool] = Once()


class _Handles:
    """The native objects. Each run holds a reference, so the last one to end releases them."""

    def __init__(self, session: Pointer, options: NativeOptions, model: Model) -> None:
        # Python releases these in this order. The session must go first, because it may read
        # the model's bytes in place, and the options own its custom-op libraries.
        self.session_owner = _run.own_session(address(session))
        self.session = session
        self.options = options
        self.model = model


class NativeSession:
    def __init__(self, plan: Plan, known: Description | None = None) -> None:
        """`known` takes the place of what the session says about itself."""
        model, settings = plan.source, plan.settings
        _run_path_is_bound.get(_bind_run_path)
        if huge_pages.needs_allocator(settings):
            # The key is added below, and the runtime warns of one that is set twice.
            settings = settings.without({SHARED_ARENA})
        options = NativeOptions(settings)
        handles = None
        if huge_pages.needs_allocator(settings):
            handles = _create_on_huge_pages(model, options, settings)
        self.uses_huge_page_allocator = handles is not None
        if handles is None:
            handles = _create(model, options, settings)
        self.providers = options.providers
        self.description = known or describe(handles.session)
        self._run_settings = run_settings(settings)
        self.runner = _run.Runner(
            Signature(self.description),
            handles,
            address(handles.session),
            options.run.address,
            input_info(cpu_only=self.providers == [CPU]).address,
            settings.get(DENORMALS, False),
            self.uses_huge_page_allocator,
        )

    def new_run_options(self, changes: Settings) -> NativeRunOptions:
        """Options for one run alone: the session's own, with these changes."""
        settings = self._run_settings.updated(changes)
        if self.uses_huge_page_allocator:
            settings = settings.without({SHRINKAGE})  # There is no arena to shrink.
        return NativeRunOptions(settings)

    def end_profiling(self) -> str:
        handles, ort = self.runner.owner(), runtime()
        return ort.take_text(ort.get("SessionEndProfiling", handles.session, ort.allocator))

    def close(self) -> None:
        self.runner.close(CLOSED)

    def adopt(self) -> None:
        """Let a forked child release this session, which it otherwise never does."""
        with suppress(StateError):  # It is closed already.
            _run.adopt(self.runner.owner().session_owner)

    def abandon(self, reason: str) -> None:
        """Refuse later runs for this reason, and never release the native objects."""
        with suppress(StateError):  # It is closed already.
            _run.keep_forever(self.runner.owner())
            self.runner.close(reason)


def was_forked_during_release() -> bool:
    """Whether another thread was releasing a session when this process was forked."""
    return _run.was_forked_during_release()


def _create_on_huge_pages(
    model: Model, options: NativeOptions, settings: Settings
) -> _Handles | None:
    """The result is None, and the options are unchanged, if our allocator cannot be registered."""
    with options.environment._sharing_huge_pages() as is_registered:
        if not is_registered:
            return None
        options.use_shared_allocator()
        options.run = NativeRunOptions(run_settings(settings).without({SHRINKAGE}))
        return _create(model, options, settings)


def _create(model: Model, options: NativeOptions, settings: Settings) -> _Handles:
    ort, environment, source = runtime(), options.environment._handle, model.source
    # The first session of a process sets its caller's float mode for good, so put it back.
    callers_mode = _run.float_mode()
    try:
        if settings.get(DENORMALS):
            _run.flush_denormals()
        if isinstance(source, bytes):
            session = ort.get(
                "CreateSessionFromArray", environment, source, len(source), options.session
            )
        else:
            session = ort.get("CreateSession", environment, str(source), options.session)
    except OrtError as error:
        raise OrtError(error.code, f"Cannot load the model {model}: {error}") from None
    finally:
        _run.set_float_mode(callers_mode)
    return _Handles(session, options, model)


def _bind_run_path() -> bool:
    ort = runtime()
    _run.bind(address(ort.api), address(ort.allocator), ort.check, StateError)
    return True
