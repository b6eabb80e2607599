"""Files that are held open, so that a forked child can read what its parent read."""

import os
import time
import weakref
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# Descriptors belong to the program. A file past this limit is known only by its identity.
MOST_HELD_OPEN = 64

_CLOCK_TICK = 0.01  # seconds. File times move in steps, and none is longer on Linux.
_CHUNK = 2**20

_descriptors: set[int] = set()


class _Identity(NamedTuple):
    device: int
    inode: int
    size: int
    modified: int


def _identity(status: os.stat_result) -> _Identity:
    return _Identity(status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns)


class HeldFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None
        if len(_descriptors) < MOST_HELD_OPEN:
            self._descriptor = os.open(path, os.O_RDONLY)
            status = os.fstat(self._descriptor)
            _descriptors.add(self._descriptor)
            # A daemon thread may still need it at exit, when the system closes it anyway.
            weakref.finalize(self, _close, self._descriptor, status).atexit = False
        else:
            status = os.stat(path)
        self._identity, self._changed = _identity(status), status.st_ctime_ns
        self.size = status.st_size
        # A second write within the same tick would leave the file's times as they are.
        age = time.time() - status.st_ctime
        if 0 <= age < _CLOCK_TICK:
            time.sleep(_CLOCK_TICK - age)

    def is_in_place(self) -> bool:
        """Whether its path still leads to this file, and nothing has touched it."""
        status = self._status_at_path()
        return status is not None and status.st_ctime_ns == self._changed

    def can_be_copied(self) -> bool:
        """Whether the content is still there to read, though the path may lead elsewhere."""
        if self._status_at_path() is not None:
            return self.is_in_place()
        if self._descriptor is None:
            return False
        try:
            # Renaming or removing a file moves its change time, so that says nothing here.
            return _identity(os.fstat(self._descriptor)) == self._identity
        except OSError:  # The program has closed the descriptor, as daemons do.
            return False

    def copy_to(self, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        if self.is_in_place() or self._descriptor is None:
            with open(self.path, "rb") as source:
                _copy(source.fileno(), target)
        else:
            _copy(self._descriptor, target)

    def _status_at_path(self) -> os.stat_result | None:
        """None unless the path leads to this file, with its size and modification time."""
        try:
            status = os.stat(self.path)
        except OSError:
            return None
        return status if _identity(status) == self._identity else None


def _copy(descriptor: int, target: Path) -> None:
    # All forked children share the descriptor's position, so each read names its own offset.
    with open(target, "wb") as copy:
        while chunk := os.pread(descriptor, _CHUNK, copy.tell()):
            copy.write(chunk)


def _close(descriptor: int, opened: os.stat_result) -> None:
    _descriptors.discard(descriptor)
    with suppress(OSError):
        # If the program has closed it, the number may now be that of a file of its own.
        if os.path.samestat(os.fstat(descriptor), opened):
            os.close(descriptor)
