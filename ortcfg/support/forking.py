"""Making `fork` wait while another thread opens a session.

Opening takes locks inside Python's importer and inside the runtime. A child that was forked
meanwhile would find them held by a thread that it does not have, and hang.
"""

import os
import sys
import time
from _thread import RLock, _count, get_ident
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import ModuleType

from ortcfg.errors import StateError
from ortcfg.support.guest import ignoring, own_imports

_LONGEST_WAIT = 60  # seconds

_gate = RLock()  # A thread that forks holds it, so that no new open begins.
_opening: list[int] = []  # The threads that are opening a session.
_forked_too_early = False


@contextmanager
def holding_off_forks() -> Iterator[None]:
    """Other threads' forks wait until this block ends. Any number of threads may be inside."""
    if _forked_too_early:
        raise StateError(
            "This process was forked while another thread was opening a session, so opening one "
            "here could hang. Fork after the open, or start processes with 'spawn'."
        )
    thread = get_ident()
    if thread in _opening:
        yield
        return
    with _gate:
        # A fork handler that is registered while a fork waits runs only its second half. So
        # `logging` must come before the open wherever there is another thread that could fork.
        if "logging" in sys.modules or _count() > 0:
            import_logging()
        _opening.append(thread)
    try:
        yield
    finally:
        _opening.remove(thread)


@cache
def import_logging() -> ModuleType:
    """Import `logging`, in a way that keeps a waiting fork from blocking it.

    Python runs the newest fork handler first, and that of `logging` takes a lock which an opening
    thread may need. Registering ours again makes the fork wait before it takes that lock.
    """
    with own_imports():
        import logging

    _register_handlers()
    return logging


def _others_are_opening() -> bool:
    return any(thread != get_ident() for thread in _opening)


def _before_fork() -> None:
    _gate.acquire()
    deadline = time.monotonic() + _LONGEST_WAIT
    while _others_are_opening() and time.monotonic() < deadline:
        time.sleep(0.002)


def _after_fork_in_parent() -> None:
    with ignoring(RuntimeError):  # This handler was registered again while the fork waited.
        _gate.release()


def _after_fork_in_child() -> None:
    global _gate, _forked_too_early
    _gate = RLock()
    if _others_are_opening():
        _forked_too_early = True


def _register_handlers() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=_before_fork,
            after_in_parent=_after_fork_in_parent,
            after_in_child=_after_fork_in_child,
        )


_register_handlers()
