"""The folders in which entries are built.

Each builder has its own, so no lock is needed for a right result. A draft's name also tells other
processes who is building what, so that they can wait for that entry and share it.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ortcfg.cache.folder import PRIVATE_FOLDER_MODE, CacheFolder, remove_folder
from ortcfg.support.guest import ignoring, own_imports
from ortcfg.support.kernel_files import read_lines

_ABANDONED_AFTER = 24 * 3600  # seconds; the process id may have been given to another by then


class Draft(NamedTuple):
    started: int  # in nanoseconds; first, so that drafts sort by age
    process: int
    key: str
    path: Path

    @property
    def age(self) -> float:
        return time.time() - self.started / 10**9

    def wait_for_earlier(self, cache: CacheFolder, patience: float) -> None:
        """Wait while the same entry is being built elsewhere, for `patience` seconds at most."""
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline and any(
            other.key == self.key and other < self and other.age < patience and _is_working(other)
            for other in _drafts(cache)
        ):
            time.sleep(0.02)


@contextmanager
def new_draft(cache: CacheFolder, key: str) -> Iterator[Draft]:
    """An empty folder that nobody else writes to. It is removed afterwards."""
    for old in _drafts(cache):
        if old.age > _ABANDONED_AFTER or _status(old) is None:
            remove_folder(old.path)
    started, process = time.time_ns(), os.getpid()
    path = cache.subfolder("drafts") / f"{key}-{started}-{process}-{os.urandom(8).hex()}"
    path.mkdir(PRIVATE_FOLDER_MODE)
    try:
        yield Draft(started, process, key, path)
    finally:
        remove_folder(path)


def _drafts(cache: CacheFolder) -> list[Draft]:
    found = []
    for path in cache.own("drafts"):
        with ignoring(ValueError):
            key, started, process, _ = path.name.split("-")
            found.append(Draft(int(started), int(process), key, path))
    return found


def _status(draft: Draft) -> str | None:
    """The state of the builder's process, or None if it has ended.

    A builder in another container looks as if it had. Its work is then only done twice.
    """
    if sys.platform == "linux":  # An interpreter below `run` may lack psutil.
        for line in read_lines(f"/proc/{draft.process}/status"):
            if line.startswith("State:"):
                return None if "zombie" in line else "stopped" if "stop" in line else "running"
        return None
    with own_imports():
        import psutil

    try:
        status: str = psutil.Process(draft.process).status()
    except psutil.Error:
        return None
    return None if status == psutil.STATUS_ZOMBIE else status


def _is_working(draft: Draft) -> bool:
    return _status(draft) not in (None, "stopped")
