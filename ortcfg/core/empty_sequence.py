"""Empty sequences as inputs. The C API cannot build one, but a one-node model can."""

from functools import cache

from ortcfg.core._ffi import ffi
from ortcfg.core.library import Pointer, address, never_release, runtime, texts
from ortcfg.core.options import NativeOptions
from ortcfg.model.description import ELEMENT_TYPES
from ortcfg.model.wire import field
from ortcfg.settings.areas.threads import INTRA_THREADS
from ortcfg.settings.values import Settings


def new_empty_sequence(element: str) -> int:
    """The address of a new `OrtValue`, which the caller must release."""
    session = _maker(ELEMENT_TYPES.index(element))
    return address(runtime().get("Run", session, ffi.NULL, ffi.NULL, ffi.NULL, 0, texts("s"), 1))


@cache
def _maker(element: int) -> Pointer:
    dtype = field(1, b"dtype") + field(3, element) + field(20, 2)  # name, i, type = INT
    node = field(2, b"s") + field(4, b"SequenceEmpty") + field(5, dtype)
    sequence_type = field(4, field(1, field(1, field(1, element))))
    graph = (
        field(1, node) + field(2, b"empty") + field(12, field(1, b"s") + field(2, sequence_type))
    )
    model = field(1, 8) + field(7, graph) + field(8, field(2, 13))  # IR 8, opset 13
    options = NativeOptions(Settings().changed({INTRA_THREADS: 1}))
    environment = options.environment._handle
    return never_release(
        runtime().own("CreateSessionFromArray", environment, model, len(model), options.session)
    )
