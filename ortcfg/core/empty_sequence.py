"""Empty sequences as inputs. The C API cannot build one, but a one-node model can."""

from functools import cache

from ortcfg.core._ffi import ffi
from ortcfg.core.library import Pointer, address, never_release, runtime, texts
from ortcfg.core.options import NativeOptions
from ortcfg.model import tiny
from ortcfg.settings.areas.threads import INTRA_THREADS
from ortcfg.settings.values import Settings


def new_empty_sequence(element: str) -> int:
    """The address of a new `OrtValue`, which the caller must release."""
    session = _maker(element)
    return address(runtime().get("Run", session, ffi.NULL, ffi.NULL, ffi.NULL, 0, texts(["y"]), 1))


@cache
def _maker(element: str) -> Pointer:
    model = tiny.empty_sequence(element)
    options = NativeOptions(Settings().changed({INTRA_THREADS: 1}))
    environment = options.environment._handle
    return never_release(
        runtime().own("CreateSessionFromArray", environment, model, len(model), options.session)
    )
