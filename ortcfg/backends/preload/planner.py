"""The planner's program. The preloaded library runs this file, with a socket as descriptor 3."""

import os
import sys
from pathlib import Path

_CHANNEL = 3

if __name__ == "__main__":
    # Another thread of the program may have opened a file while this process was being started.
    os.closerange(_CHANNEL + 1, os.sysconf("SC_OPEN_MAX"))
    # Under -I, Python does not look where `pip install --user` or `--target` has put ortcfg.
    if (installation := str(Path(__file__).parents[3])) not in sys.path:
        sys.path.insert(0, installation)
    from ortcfg.backends.preload.answering import answer

    answer(open(_CHANNEL, "rb"), open(_CHANNEL, "wb"))  # noqa: SIM115
    os._exit(0)  # The program waits for this end, and nothing is left to clean up.
