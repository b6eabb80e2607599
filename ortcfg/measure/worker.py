"""A worker process: it does one task from a file, and writes the outcome beside it."""

import os
import pickle
import sys
import threading
from pathlib import Path

from ortcfg.errors import OrtcfgError


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the parent's end closes, however it dies
    os._exit(1)


def main(task_file: Path, outcome_file: Path) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    task = pickle.loads(task_file.read_bytes())  # written by our parent, in a private folder
    try:
        outcome = task()
    except (OrtcfgError, MemoryError) as error:
        outcome = error
    outcome_file.write_bytes(pickle.dumps(outcome))
    os._exit(0)  # tearing down would only spend the budget


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
