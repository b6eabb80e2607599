"""Files that are held open, so that a forked child can read what its parent read."""

import os
import time
import weakref
from contextlib import suppress

from ortcfg.support.dependencies import FileState, state_of

# Descriptors belong to the program. A file past this limit is known only by its identity.
MOST_HELD_OPEN = 64

_CLOCK_TICK = 0.01  # seconds. File times move in steps, and none is longer on Linux.
_CHUNK = 2**20

_descriptors: set[int] = set()


class HeldFile:
    def __init__(self, path: str) -> None:
        self.path = path
        self._descriptor: int | None = None
        if len(_descriptors) < MOST_HELD_OPEN:
            self._descriptor = os.open(path, os.O_RDONLY)
            _descriptors.add(self._descriptor)
            # A daemon thread may still need it at exit, when the system closes it anyway.
            opened = os.fstat(self._descriptor)
            weakref.finalize(self, _close, self._descriptor, opened).atexit = False
        state = state_of(path if self._descriptor is None else self._descriptor)
        if state is None:
            raise OSError(f"'{path}' is not an ordinary file")
        self._state = state
        _, _, self.size, _, changed = state
        # A second write within the same tick would leave the file's times as they are.
        age = time.time() - changed / 10**9
        if 0 <= age < _CLOCK_TICK:
            time.sleep(_CLOCK_TICK - age)

    def is_in_place(self) -> bool:
        """Whether its path still leads to this file, and nothing has touched it."""
        return state_of(self.path) == self._state

    def can_be_copied(self) -> bool:
        """Whether the content is still there to read, though the path may lead elsewhere."""
        if self._is_this_file(state_of(self.path)):
            return self.is_in_place()
        # The program may have closed the descriptor, as daemons do.
        return self._descriptor is not None and self._is_this_file(state_of(self._descriptor))

    def copy_to(self, target: str) -> None:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if self.is_in_place() or self._descriptor is None:
            with open(self.path, "rb") as source:
                _copy(source.fileno(), target)
        else:
            _copy(self._descriptor, target)

    def _is_this_file(self, state: FileState | None) -> bool:
        """Renaming or removing a file moves its change time, so that says nothing here."""
        return state is not None and state[:-1] == self._state[:-1]


def _copy(descriptor: int, target: str) -> None:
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
