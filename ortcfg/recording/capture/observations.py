"""What a wrapper sees of a session or a call, and how that is read without running its code."""

import os
import sys
import threading
from collections.abc import Mapping, Sequence
from time import perf_counter, process_time, thread_time
from typing import Any, NamedTuple

from ortcfg.recording.capture.snapshots import thread_ids
from ortcfg.recording.layout import Setup
from ortcfg.recording.values import official_class
from ortcfg.support.guest import ignoring

_SHRINKAGE_ENTRY = "memory.enable_memory_arena_shrinkage"


class Opened(NamedTuple):
    """A session, as its wrapper describes it."""

    owner: Any  # The session counts as open for as long as this object lives.
    setup: Setup
    source: Any  # the model's path or bytes
    inputs: Sequence[Any]  # each with a name and a type
    outputs: Sequence[Any]
    runtime: str


class Call(NamedTuple):
    """A call, as its wrapper describes it."""

    owner: Any
    method: str
    feed: Mapping[str, Any]
    outputs: Sequence[str] | None
    run_options: Any


class Moment(NamedTuple):
    at: float
    process_cpu: float
    thread_cpu: float
    thread: int


def now() -> Moment:
    """The clocks, for the start or the end of an open or a call."""
    return Moment(perf_counter(), process_time(), thread_time(), threading.get_ident())


class BeforeOpen(NamedTuple):
    threads: set[int]
    moment: Moment


def before_open() -> BeforeOpen:
    """The threads that are there already, and the clocks."""
    return BeforeOpen(thread_ids(), now())


def given_inputs(feed: Mapping[str, Any]) -> dict[str, Any]:
    """None for an optional input is the same as leaving it out."""
    # The runtime, too, reads a dict's own items, whatever its subclass says.
    items = dict.items(feed) if isinstance(feed, dict) else feed.items()
    return {name: value for name, value in items if value is not None}


def given_names(names: Sequence[str] | None) -> tuple[str, ...]:
    """The official API takes a name as bytes too."""
    return () if names is None else tuple(map(os.fsdecode, names))


def is_in_event_loop() -> bool:
    """A program that has not imported asyncio has no loop of it, and must not be given it."""
    core = sys.modules.get("_asyncio")
    return core is not None and core._get_running_loop() is not None


def cpu_of_others(earlier: Moment | None, later: Moment) -> float:
    """The CPU time that other threads than the caller used in a pause, such as idle workers."""
    if earlier is None or later.at <= earlier.at:
        return 0.0
    own = later.thread_cpu - earlier.thread_cpu if later.thread == earlier.thread else 0.0
    return max(later.process_cpu - earlier.process_cpu - max(own, 0.0), 0.0)


def run_entries(run_options: Any) -> dict[str, str] | None:
    """Run options cannot be listed, so this asks for the one entry that bears on speed."""
    if run_options is None:
        return None
    if cls := official_class(run_options):  # `ortcfg.RunOptions` have none.
        with ignoring(RuntimeError):  # It is not set.
            return {_SHRINKAGE_ENTRY: str(cls.get_run_config_entry(run_options, _SHRINKAGE_ENTRY))}
    return {}
