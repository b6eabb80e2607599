"""Long work that the program's signal handlers must not interrupt.

Python runs a handler in the main thread, at any line. The standard library takes a `TimeoutError`
from it for a file that cannot be read, and goes on in silence, above all while it imports.
"""

import _signal  # type: ignore[import-not-found]
from collections.abc import Callable
from typing import Any, TypeVar

from ortcfg.support.guest import own_imports, raise_if_the_programs

T = TypeVar("T")


def apart_from_signal_handlers(work: Callable[[], T]) -> T:
    """What a handler raises meanwhile is raised when the work has ended, as after a native call."""
    handlers = map(_signal.getsignal, _signal.valid_signals())
    if not any(callable(each) and each is not _signal.default_int_handler for each in handlers):
        return work()
    with own_imports():
        import threading

    results: list[T] = []
    errors: list[Any] = []
    # A plain lock stays sound wherever a handler raises. An Event, written in Python, does not.
    running = threading.Lock()
    running.acquire()

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)
        finally:
            running.release()

    try:
        threading.Thread(target=run, name="ortcfg").start()
    except RuntimeError as error:  # The process may start no more threads, or is about to end.
        raise_if_the_programs(error)
        return work()
    try:
        with running:
            pass
    finally:
        with running:  # The work uses the caller's objects. A second signal ends this wait.
            pass
    if errors:
        raise errors.pop()
    return results[0]
