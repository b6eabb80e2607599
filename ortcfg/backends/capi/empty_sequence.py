"""Empty sequences as inputs. The C API cannot build one, but a one-node model can."""

from functools import cache

from ortcfg.backends.capi._ffi import ffi
from ortcfg.backends.capi.environment import existing_environment
from ortcfg.backends.capi.library import Pointer, address, runtime, texts
from ortcfg.support.forking import holding_off_forks
from ortcfg.support.locks import after_fork


def new_empty_sequence(element: str) -> int:
    """The address of a new `OrtValue`, which the caller must release."""
    no_options, no_inputs = ffi.NULL, (ffi.NULL, ffi.NULL, 0)
    session = _session_for(element)
    return address(runtime().get("Run", session, no_options, *no_inputs, texts(["y"]), 1))


@cache
def _session_for(element: str) -> Pointer:
    with holding_off_forks():
        from ortcfg.model import tiny  # Imported late: few programs give an empty sequence.

        ort, model, environment = runtime(), tiny.empty_sequence(element), existing_environment()
        assert environment is not None  # The session that takes the sequence has made it.
        options = ort.own("CreateSessionOptions")
        ort.call("SetIntraOpNumThreads", options, 1)
        return ort.get("CreateSessionFromArray", environment._handle, model, len(model), options)


# Another thread may have been running one of these sessions, and holding its locks.
after_fork(_session_for.cache_clear)
