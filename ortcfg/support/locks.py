"""Locks and lazy values that stay usable in a forked child."""

import os
from _thread import RLock
from collections.abc import Callable
from typing import Generic, TypeVar

from ortcfg.errors import OrtcfgError

T = TypeVar("T")


def after_fork(action: Callable[[], None]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=action)


class Lock(RLock):  # type: ignore[misc]
    """A module-level re-entrant lock.

    In a forked child it is free, because a thread that held it does not exist there. Its methods
    are in C, so no signal handler can raise between taking it and entering the block.
    """

    def __init__(self) -> None:
        after_fork(lambda: self._at_fork_reinit())  # type: ignore[attr-defined]


class Once(Generic[T]):
    """A value made at first use and kept for the life of the process, as is its failure."""

    def __init__(self) -> None:
        self.value: T | None = None
        self._failure: OrtcfgError | None = None
        self._lock = Lock()

    def get(self, make: Callable[[], T]) -> T:
        with self._lock:
            if self._failure is not None:
                raise self._failure.with_traceback(None)
            if self.value is None:
                try:
                    self.value = make()
                except OrtcfgError as failure:
                    self._failure = failure
                    raise
            return self.value
