"""What a plan changes about a session's runs.

The methods belong to a subclass of the native session. That leaves the Python class, and every
other session, as they are, and a session whose runs do not change pays nothing for a call.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from ortcfg.backends.official import history
from ortcfg.backends.official.options import run_options
from ortcfg.backends.official.private import RUN_METHODS, native_module
from ortcfg.plan.plan import Plan
from ortcfg.support.guest import own_imports
from ortcfg.support.locks import Lock

_SHRINKAGE = "memory.enable_memory_arena_shrinkage"
_RUN_ATTRIBUTES = (
    "log_severity_level",
    "log_verbosity_level",
    "logid",
    "only_execute_path_to_fetches",
)

_counting_opens = Lock()
_opens = 0


@cache
def _native_class() -> Any:
    """It is first asked for before any subclass has taken its place."""
    return native_module().InferenceSession


def changes_runs(plan: Plan) -> bool:
    return bool(plan.run_steps or plan.absent_arenas) or plan.async_threads is not None


@contextmanager
def making_changeable_natives() -> Iterator[None]:
    """The official API makes its native sessions from a subclass while any such block runs.

    A session that another thread opens meanwhile gets that subclass too, where it does nothing.
    """
    global _opens
    with _counting_opens:
        _opens += 1
        native_module().InferenceSession = _subclass(False, False)
    try:
        yield
    finally:
        with _counting_opens:
            _opens -= 1
            if not _opens:
                native_module().InferenceSession = _native_class()


def change_runs(native: Any, plan: Plan) -> None:
    """The session must have been made inside `making_changeable_natives`."""
    native.default_run_options = run_options(plan.run_steps)
    native.absent_arenas, native.async_threads = plan.absent_arenas, plan.async_threads
    changes_options = bool(plan.run_steps or plan.absent_arenas)
    native.__class__ = _subclass(changes_options, plan.async_threads is not None)


@cache
def _subclass(changes_options: bool, lacks_workers: bool) -> type:
    methods: dict[str, Callable[..., Any]] = {}
    if lacks_workers:
        methods["run_async"] = _run_async_elsewhere
    if changes_options:
        methods.setdefault("run_async", _run_async_keeping_options)
        for name, position in RUN_METHODS.items():
            method = methods.get(name) or getattr(_native_class(), name)
            methods[name] = _with_changed_options(method, position)
    return type(_native_class().__name__, (_native_class(),), methods)


def _run_async_elsewhere(native: Any, *arguments: Any) -> None:
    with own_imports():
        from ortcfg.backends.official.async_runs import run_async  # Few programs get here.

    run_async(_native_class(), native, native.async_threads, *arguments)


def _run_async_keeping_options(
    native: Any, names: Any, feed: Any, callback: Any, data: Any, options: Any
) -> None:
    """Older runtimes leave it to the caller to keep the options alive, and these may be ours."""

    def finished(*answer: Any, kept: Any = options) -> Any:
        return callback(*answer)

    _native_class().run_async(native, names, feed, finished, data, options)


def _with_changed_options(method: Callable[..., Any], position: int) -> Callable[..., Any]:
    def run(native: Any, *given: Any) -> Any:
        arguments = list(given)
        if arguments[position] is None:
            arguments[position] = native.default_run_options
        elif native.absent_arenas:
            arguments[position] = _without_shrinking(native.absent_arenas, arguments[position])
        return method(native, *arguments)

    return run


def _without_shrinking(absent_arenas: tuple[str, ...], theirs: Any) -> Any:
    """The runtime fails a run that asks to shrink an arena which the profile has taken away."""
    calls = history.calls_made_on(theirs) or []
    if not any(call.arguments[:1] == (_SHRINKAGE,) for call in calls):
        return theirs
    ours = native_module().RunOptions()
    for name in _RUN_ATTRIBUTES:
        setattr(ours, name, getattr(theirs, name))
    for call in calls:
        if call.arguments[:1] != (_SHRINKAGE,):
            call.repeat_on(ours)
    asked = theirs.get_run_config_entry(_SHRINKAGE).split(";")
    if present := [device for device in asked if not device.startswith(absent_arenas)]:
        ours.add_run_config_entry(_SHRINKAGE, ";".join(present))
    history.stand_in(ours, theirs)
    return ours
