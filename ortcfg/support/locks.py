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


class Lock:
    """A module-level re-entrant lock.

    A forked child gets a new one, because a thread that held the old one does not exist there.
    """

    def __init__(self) -> None:
        self._renew()
        after_fork(self._renew)

    def _renew(self) -> None:
        self._lock = RLock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()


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
