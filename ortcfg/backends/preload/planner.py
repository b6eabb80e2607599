"""The planner's program. The preloaded library runs this file, with a socket as descriptor 3."""

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import Path

_CHANNEL = 3
_SIZE_BYTES = 8


def main() -> None:
    # Another thread of the program may have opened a file while this process was being started.
    os.closerange(_CHANNEL + 1, os.sysconf("SC_OPEN_MAX"))
    # Under -I, Python does not look where `pip install --user` or `--target` has put ortcfg.
    if (installation := str(Path(__file__).parents[3])) not in sys.path:
        sys.path.insert(0, installation)
    from ortcfg.backends.preload.lines import decoded

    with open(_CHANNEL, "rb", closefd=False) as question:
        key, others, model_bytes = (
            question.read(int.from_bytes(question.read(_SIZE_BYTES), "little")) for _ in range(3)
        )
    # This comes before NumPy, which would load the system's libstdc++ and not the runtime's.
    for name, path in reversed(decoded(others).get("needed", ())):
        _load_unless_loaded(name, path)
    from ortcfg.backends.preload.answering import answer

    [request] = decoded(others)["request"]
    with open(_CHANNEL, "wb") as channel:
        answer(channel, key, model_bytes, *request)


def _load_unless_loaded(name: str, path: str) -> None:
    try:
        ctypes.CDLL(name, os.RTLD_NOLOAD)
    except OSError:
        with suppress(OSError):  # If the runtime then cannot be loaded, the plan says why.
            ctypes.CDLL(path)


if __name__ == "__main__":
    main()
    os._exit(0)  # The program waits for this end, and nothing is left to clean up.
