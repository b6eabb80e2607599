"""A native session, and the runner that the C extension makes for it."""

from collections.abc import Iterable
from contextlib import nullcontext, suppress

from ortcfg.backends.capi import _run
from ortcfg.backends.capi.allocator_info import input_info
from ortcfg.backends.capi.describe import describe
from ortcfg.backends.capi.library import Pointer, address, runtime
from ortcfg.backends.capi.options import NativeOptions, NativeRunOptions
from ortcfg.backends.capi.signature import Signature
from ortcfg.errors import OrtError, StateError
from ortcfg.model.description import Description
from ortcfg.plan.facts import Facts, Refusal, Refused
from ortcfg.plan.plan import CPU_PROVIDER, Plan, Step
from ortcfg.support.locks import Once

CLOSED = "The session is closed."
_DENORMALS = "session.set_denormal_as_zero"
_SHRINKAGE = "run.memory.enable_memory_arena_shrinkage"

_run_path_is_bound: Once[bool] = Once()


class _Handles:
    """The native objects. Each run holds a reference, so the last one to end releases them."""

    def __init__(self, session: Pointer, options: NativeOptions, model: str | bytes) -> None:
        # Python releases these in this order. The session must go first, because it may read
        # the model's bytes in place, and the options own its custom-op libraries.
        self.session_owner = _run.own_session(address(session))
        self.session = session
        self.options = options
        self.model = model


class NativeSession:
    def __init__(self, plan: Plan, facts: Facts) -> None:
        """Open the plan's entry, or else the facts' model."""
        _run_path_is_bound.get(_bind_run_path)
        options = NativeOptions(plan)
        model = plan.entry.path if plan.entry else facts.model_path or facts.model_bytes or b""
        self.uses_own_allocator = plan.uses_own_allocator
        with (
            options.environment._sharing_huge_pages() if self.uses_own_allocator else nullcontext()
        ):
            handles = _create(model, options, plan)
        self.providers = options.providers
        if plan.entry:
            self.description = Description.from_data(plan.entry.description)
        else:
            self.description = describe(handles.session)
        self._run_steps = plan.run_steps
        self.runner = _run.Runner(
            Signature(self.description),
            handles,
            address(handles.session),
            options.run.address,
            input_info(cpu_only=self.providers == [CPU_PROVIDER]).address,
            plan.settings.get(_DENORMALS, False),
            self.uses_own_allocator,
        )

    def new_run_options(self, changes: Iterable[Step]) -> NativeRunOptions:
        """Options for one run alone: the session's own, with these changes."""
        by_key = {step[0]: step for step in (*self._run_steps, *changes)}
        if self.uses_own_allocator:
            by_key.pop(_SHRINKAGE, None)  # There is no arena to shrink.
        return NativeRunOptions(by_key.values())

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


def _create(source: str | bytes, options: NativeOptions, plan: Plan) -> _Handles:
    ort, environment = runtime(), options.environment._handle
    # The first session of a process sets its caller's float mode for good, so put it back.
    callers_mode = _run.float_mode()
    try:
        if plan.settings.get(_DENORMALS):
            _run.flush_denormals()
        if isinstance(source, bytes):
            session = ort.get(
                "CreateSessionFromArray", environment, source, len(source), options.session
            )
        else:
            session = ort.get("CreateSession", environment, source, options.session)
    except OrtError as error:
        # A provider may fail as late as this, when it meets its device.
        optional = next((each.name for each in plan.providers or () if each.is_optional), "")
        raise Refused(Refusal("load", str(error), optional, error.code)) from None
    finally:
        _run.set_float_mode(callers_mode)
    return _Handles(session, options, source)


def _bind_run_path() -> bool:
    ort = runtime()
    _run.bind(address(ort.api), address(ort.allocator), ort.check, StateError)
    return True
