"""`run_async` for a session that the profile has left with one thread, which the runtime refuses.

The run and the callback still happen on workers of the runtime: those of a tiny session. So they
behave as the runtime's own in their threads, in their errors and at the program's end.
"""

import re
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from ortcfg.backends.official import forks, private
from ortcfg.support.forking import holding_off_forks
from ortcfg.support.guest import raise_if_the_programs
from ortcfg.support.identity import IdentityTable
from ortcfg.support.locks import Lock, after_fork

_NO_WORKERS = "thread pool must have at least one thread"
_ERROR_PREFIX = re.compile(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ")
_TINY_FEED = {"x": np.zeros(1, np.float32)}

_runners: IdentityTable[Any] = IdentityTable()
# A worker may be the one to free a session, and cannot end its own pool. So a runner whose session
# has gone waits here for the next, by its number of threads.
_idle: dict[int, list[Any]] = {}
_choosing = Lock()


def run_async(
    native_class: Any,
    native: Any,
    threads: int,
    names: Any,
    feed: Any,
    callback: Callable[[list[Any], Any, str], object],
    data: Any,
    options: Any,
) -> None:
    """The native method's arguments follow `threads`, which is the count that the program had."""
    try:
        # The runtime converts the inputs, and raises for wrong ones, before it looks for a worker.
        native_class.run_async(native, names, feed, callback, data, options)
        return
    except Exception as error:  # The official API's errors share no narrower base.
        raise_if_the_programs(error)
        if _NO_WORKERS not in str(error):
            raise
    names, feed = list(names), {name: _as_of_now(value) for name, value in feed.items()}

    def run(*_: object) -> None:
        try:
            outputs, error = native_class.run(native, names, feed, options), ""
        except Exception as failure:  # The callback gets any failure as text.
            outputs, error = [], _ERROR_PREFIX.sub("", str(failure))
        callback(outputs, data, error)

    _runner_for(native, threads).run_async(["y"], _TINY_FEED, run, None, None)


def _as_of_now(value: Any) -> Any:
    """The runtime copies an input before it returns, unless it can use the array as it is."""
    if isinstance(value, np.ndarray):
        return value if value.flags.c_contiguous and value.dtype.kind in "biuf" else value.copy()
    if isinstance(value, list):
        return list(map(_as_of_now, value))
    return dict(value) if isinstance(value, dict) else value


def _runner_for(native: Any, threads: int) -> Any:
    with holding_off_forks(), _choosing:
        if (runner := _runners.get(native)) is None:
            idle = _idle.setdefault(threads, [])
            runner = idle.pop() if idle else _new_runner(threads)
            _runners.put(native, runner)
            weakref.finalize(native, idle.append, runner).atexit = False
        return runner


def _new_runner(threads: int) -> Any:
    options = private.native_module().SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    runner = private.new_native(private.tiny_model(), options)
    forks.watch(runner, is_the_programs=False)
    return runner


@after_fork
def _forget_the_parents_runners() -> None:
    _runners.clear()
    _idle.clear()
