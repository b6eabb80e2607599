"""Empty sequences as inputs. The C API cannot build one, but a one-node model can."""

from functools import cache

from ortcfg.backends.capi._ffi import ffi
from ortcfg.backends.capi.library import Pointer, address, runtime, texts
from ortcfg.backends.capi.options import NativeOptions
from ortcfg.model import tiny
from ortcfg.settings.areas.threads import INTRA_THREADS
from ortcfg.settings.values import Settings
from ortcfg.support.forking import holding_off_forks
from ortcfg.support.locks import after_fork


def new_empty_sequence(element: str) -> int:
    """The address of a new `OrtValue`, which the caller must release."""
    no_options, no_inputs = ffi.NULL, (ffi.NULL, ffi.NULL, 0)
    session = _session_for(element)
    return address(runtime().get("Run", session, no_options, *no_inputs, texts(["y"]), 1))


@cache
def _session_for(element: str) -> Pointer:
    model = tiny.empty_sequence(element)
    with holding_off_forks():
        options = NativeOptions(Settings().changed({INTRA_THREADS: 1}))
        environment = options.environment._handle
        session = runtime().get(
            "CreateSessionFromArray", environment, model, len(model), options.session
        )
    return session


# Another thread may have been running one of these sessions, and holding its locks.
after_fork(_session_for.cache_clear)
