"""A worker process: it reads one task from its folder, and writes the outcome there."""

import os
import pickle
import shutil
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil

from ortcfg.errors import OrtcfgError
from ortcfg.measure.workers.processes import Worker


def _exit_with_parent(parent: int, folder: Path) -> None:
    """Wait for the parent to die, and clean up in its place. A living parent kills us first."""
    if sys.platform == "win32":
        # While one thread reads standard input, loading a DLL such as NumPy's hangs on Windows.
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
    else:
        os.read(sys.stdin.fileno(), 1)  # returns when the parent's end of the pipe closes
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


def main(worker: Worker, parent: int) -> None:
    """Run the task as this worker, for as long as the process with the id `parent` lives."""
    # Our parent wrote the task, in a private folder. Unpickling it is what imports NumPy.
    with open(worker.folder / "task", "rb") as file:
        task = pickle.load(file)
    threading.Thread(target=_exit_with_parent, args=(parent, worker.folder), daemon=True).start()
    try:
        outcome = task(worker)
    except (OrtcfgError, MemoryError) as error:
        outcome = error
    worker.file("outcome").write_bytes(pickle.dumps(outcome))
    os._exit(0)  # An orderly exit would free the sessions, which only spends the budget.


if __name__ == "__main__":
    folder, number, group_size, parent = sys.argv[1:]
    main(Worker(Path(folder), int(number), int(group_size)), int(parent))
