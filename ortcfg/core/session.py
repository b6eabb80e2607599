"""A native session, and the runner that the C extension makes for it."""

from contextlib import suppress
from functools import cache

from ortcfg.core import _run
from ortcfg.core.allocator_info import input_info
from ortcfg.core.describe import describe
from ortcfg.core.library import Pointer, address, runtime
from ortcfg.core.options import NativeOptions
from ortcfg.core.signature import Signature
from ortcfg.errors import OrtError, StateError
from ortcfg.model.description import Description
from ortcfg.model.source import Model
from ortcfg.plan.plan import Plan
from ortcfg.plan.providers import CPU
from ortcfg.settings.areas.graph import DENORMALS
from ortcfg.settings.values import Settings

_CLOSED = "The session is closed."


class _Handles:
    """The native objects. Each run holds a reference, so the last one out releases them."""

    def __init__(self, session: Pointer, options: NativeOptions, model: Model) -> None:
        # Python releases these in this order. The session must go first, because it may read
        # the model's bytes in place, and the options own its custom-op libraries.
        self.session, self.options, self.model = session, options, model


class NativeSession:
    def __init__(self, plan: Plan, known: Description | None = None) -> None:
        """`known` takes the place of what the session says about itself."""
        model, settings = plan.source, plan.settings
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

    def end_profiling(self) -> str:
        handles, ort = self.runner.owner(), runtime()
        return ort.take_text(ort.get("SessionEndProfiling", handles.session, ort.allocator))

    def close(self) -> None:
        self.runner.close(_CLOSED)

    def abandon(self, reason: str) -> None:
        """Refuse later runs for this reason, and never release the native session."""
        with suppress(StateError):  # It is closed already.
            _run.keep_forever(self.runner.owner())
            self.runner.close(reason)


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
