"""Measurements on one host take turns, because each would slow the other."""

import getpass
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ortcfg.support.files import file_errors
from ortcfg.support.log import warn

# Names another lock file. It is for our tests, which must not queue behind real measurements.
_LOCK_VARIABLE = "_ORTCFG_MEASURE_LOCK"


@contextmanager
def host_lock() -> Iterator[None]:
    """Held while measuring, so that this user's jobs on one host take turns."""
    lock = FileLock(_lock_file())
    with file_errors("take the measuring lock", lock.lock_file):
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
    # Slurm often gives each job its own TMPDIR and /tmp, where the jobs would not meet.
    folder = "/dev/shm" if os.access("/dev/shm", os.W_OK) else "/tmp"
    return Path(folder, f"ortcfg-measure-{os.getuid()}.lock")
