"""Running one task in a fresh process, and having this host to ourselves while we do."""

import getpass
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar, cast

from filelock import FileLock, Timeout

from ortcfg.errors import MeasurementError
from ortcfg.support.log import warn

T = TypeVar("T")

# Names another lock file. It is for our tests, which must not queue behind real measurements.
_LOCK_VARIABLE = "_ORTCFG_MEASURE_LOCK"


class WorkerTimeout(MeasurementError):
    pass


@contextmanager
def host_lock() -> Iterator[None]:
    """Held while measuring, so that this user's jobs on one host take turns."""
    lock = FileLock(_lock_file())
    try:
        lock.acquire(blocking=False)
    except Timeout:
        warn("Waiting for another measurement on this host to end.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _lock_file() -> Path:
    if private := os.environ.get(_LOCK_VARIABLE):
        return Path(private)
    if sys.platform == "win32":
        return Path(tempfile.gettempdir(), f"ortcfg-measure-{getpass.getuser()}.lock")
    # Not TMPDIR, nor /tmp where there is a choice: Slurm often gives each job its own.
    folder = "/dev/shm" if os.access("/dev/shm", os.W_OK) else "/tmp"
    return Path(folder, f"ortcfg-measure-{os.getuid()}.lock")


def in_fresh_process(task: Callable[[], T], timeout: float) -> T:
    """The task's result. Its ortcfg error is raised here, and a crash is a MeasurementError."""
    with tempfile.TemporaryDirectory(prefix="ortcfg-") as folder:
        task_file, outcome_file, log_file = (Path(folder, n) for n in ("task", "outcome", "log"))
        task_file.write_bytes(pickle.dumps(task))
        with (
            open(log_file, "wb") as log,
            subprocess.Popen(
                [sys.executable, "-P", "-m", "ortcfg.measure.worker", task_file, outcome_file],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                # NumPy's idle BLAS threads would be counted as the profile's.
                env=os.environ
                | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is for us to handle
            ) as worker,
        ):
            try:
                worker.wait(max(timeout, 0))
            except subprocess.TimeoutExpired:
                raise WorkerTimeout(
                    f"hung: no result in {timeout:.3g} s (timeout= allows more)"
                ) from None
            finally:
                worker.kill()
                worker.wait()
        if worker.returncode or not outcome_file.exists():
            raise MeasurementError(_cause_of_death(worker.returncode, log_file))
        outcome = pickle.loads(outcome_file.read_bytes())
    if isinstance(outcome, Exception):
        if isinstance(outcome, MemoryError) or re.search(
            "bad_alloc|Failed to allocate", str(outcome)
        ):
            raise MeasurementError(f"ran out of memory: {outcome}")
        raise outcome
    return cast(T, outcome)


def _cause_of_death(status: int, log_file: Path) -> str:
    if status < 0 and signal.Signals(-status).name == "SIGKILL":
        return "was killed, most likely for running out of memory"
    last_words = log_file.read_bytes().decode("utf-8", "replace").strip().rpartition("\n")[2]
    how = signal.Signals(-status).name if status < 0 else f"exit status {status}"
    return f"crashed with {how}" + (f": {last_words:.300}" if last_words else "")
