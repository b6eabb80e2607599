"""What the wrappers tell of sessions and calls, on its way to this process's journal.

Nothing here may break the program. Whatever fails stops the recording of this process, with one
line on standard error. What the program's own signal handler raises goes on to the program.
"""

import atexit
import hashlib
import json
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from time import perf_counter, process_time, thread_time
from typing import Any, NamedTuple, TypeVar

from ortcfg.machine.cpus import cpus_here, physical_cores
from ortcfg.recording import layout
from ortcfg.recording.capture.journal import Journal
from ortcfg.recording.capture.samples import SAMPLED_CALLS, Samples
from ortcfg.recording.environment import Destination
from ortcfg.recording.layout import Setup, Signature
from ortcfg.recording.stamps import stamps_after_load
from ortcfg.recording.values import describe_input, official_class, shape_of, size_class
from ortcfg.support.forking import holding_off_forks
from ortcfg.support.guest import ignoring, print_line, raise_if_the_programs
from ortcfg.support.locks import Lock

T = TypeVar("T")

# After this many signatures, a call is filed under an earlier one of about its size.
_MOST_SIGNATURES = 2048
_LONGEST_REASON = 80  # characters
_THREAD_NUMBERS = 2**16
_SHRINKAGE_ENTRY = "memory.enable_memory_arena_shrinkage"


class Opened(NamedTuple):
    """A session, as its wrapper describes it."""

    owner: Any  # The session counts as open for as long as this object lives.
    setup: Setup
    source: Any  # the model's path or bytes
    inputs: Sequence[Any]  # each with a name and a type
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


@dataclass(slots=True)
class _Session:
    setup: Setup
    model: str
    input_types: dict[str, str]
    runtime: str
    reference: "weakref.ref[Any]"
    # The process whose journal has the session, and its numbers there. A fork makes them stale.
    process: "_Process | None" = None
    number: int = 0
    setup_number: int = 0


@dataclass(slots=True)
class _KnownSignature:
    number: int
    signature: Signature
    calls: int = 0


class _Process:
    """What a forked child must not take over from its parent."""

    def __init__(self, to: Destination, runtime: str) -> None:
        self.pid = os.getpid()
        self.journal, self.samples = Journal(to), Samples(to)
        self.setups: dict[str, int] = {}
        self.signatures: dict[tuple[Any, ...], _KnownSignature] = {}
        self.by_size: dict[tuple[str, str, int], _KnownSignature] = {}
        self.threads: dict[int, int] = {}
        self.last_end: Moment | None = None
        here = cpus_here()
        cpus, cores = list(here.allowed), here.share().number
        self.journal.add_event(
            layout.ProcessStart(self.pid, runtime, cpus, cores, _default_threads())
        )


class Begun(NamedTuple):
    """A call whose arguments have been read. It holds nothing of the program's."""

    process: _Process
    session: _Session
    known: _KnownSignature
    is_counted: bool  # whether it is among `known.calls`
    sample: str | None  # the file that its inputs were written to


class Recorder:
    def __init__(self, to: Destination) -> None:
        self._to, self._lock = to, Lock()
        self._sessions: dict[int, _Session] = {}  # by the id of the owner
        # The garbage collector may free a session at any point, so that is only queued.
        self._freed: deque[tuple[_Session, float]] = deque()
        self._process: _Process | None = None
        self._has_stopped = False
        atexit.register(self._guarded, self._note_exit)

    def opened(self, started: Moment, cause: str, describe: Callable[[], Opened]) -> None:
        """Note a session whose load has just ended.

        Args:
            started: When the load began.
            cause: "opened" or "set_providers".
            describe: Gives the session. It is called here, so that its failure is contained too.
        """
        self._guarded(self._note_open, started, now(), cause, describe)

    def called(self, started: Moment, failed: bool, describe: Callable[[], Call]) -> None:
        """Note a call that has just ended.

        Args:
            started: When it began.
            failed: Whether it raised.
            describe: Gives the call.
        """
        self._guarded(self._note_call, started, now(), failed, describe)

    def beginning(self, describe: Callable[[], Call]) -> Begun | None:
        """Read the arguments of a call during which the program goes on. `ended` must follow."""
        return self._guarded(self._read_call, now(), False, describe)

    def ended(self, begun: Begun | None, started: Moment, failed: bool) -> None:
        """Note the end of a call, with what `beginning` gave and as `called` does."""
        if begun:
            self._guarded(self._note_end, begun, started, now(), failed)

    def closed(self, owner_id: int) -> None:
        """Note the end of the session whose owner has this id."""
        if session := self._sessions.pop(owner_id, None):
            self._freed.append((session, perf_counter()))

    def _guarded(self, action: Callable[..., T], *arguments: Any) -> T | None:
        if self._has_stopped:
            return None
        try:
            with self._lock:
                return action(*arguments)
        except Exception as error:
            raise_if_the_programs(error)
            self._stop(getattr(error, "strerror", None) or str(error) or repr(error))
            return None

    def _stop(self, reason: str) -> None:
        self._has_stopped = True
        print_line(f"Process {os.getpid()} goes on without being recorded: {reason}.")
        with ignoring(Exception), self._lock:
            self._freed.clear()  # There may be room for no other event than the last.
            journal = self._this_process(runtime="").journal
            journal.add_event(layout.Stop(reason[:_LONGEST_REASON]))
            journal.flush()

    def _this_process(self, runtime: str) -> _Process:
        if self._process is None or self._process.pid != os.getpid():
            self._process = _Process(self._to, runtime)
        while self._freed:
            session, at = self._freed.popleft()
            if session.process is self._process:
                ended = layout.SessionEnd(session.number, at - self._to.started)
                self._process.journal.add_event(ended)
        return self._process

    def _note_open(
        self, started: Moment, ended: Moment, cause: str, describe: Callable[[], Opened]
    ) -> None:
        with holding_off_forks():  # Reading odd options may import a module.
            opened = describe()
            files = stamps_after_load(opened.setup, opened.source, perf_counter() - started.at)
        owner_id, setup = id(opened.owner), opened.setup._replace(files=files)
        session = _Session(
            setup,
            setup.model_key,
            {node.name: node.type for node in opened.inputs},
            opened.runtime,
            weakref.ref(opened.owner, lambda _: self.closed(owner_id)),
        )
        self.closed(owner_id)  # A constructor can be called again on the same object.
        self._sessions[owner_id] = session
        process = self._this_process(opened.runtime)
        self._declare(process, session, started, ended, cause)
        if setup.sha256:
            process.samples.keep_model(setup.sha256, opened.source)
        process.last_end = now()

    def _declare(
        self, process: _Process, session: _Session, started: Moment, ended: Moment, cause: str
    ) -> None:
        text = json.dumps(session.setup)
        if text not in process.setups:
            process.setups[text] = process.journal.add_event(session.setup)
        event = layout.SessionStart(
            setup=process.setups[text],
            at=started.at - self._to.started,
            seconds=ended.at - started.at,
            cpu=ended.thread_cpu - started.thread_cpu,
            cause=cause,
        )
        session.number, session.setup_number = process.journal.add_event(event), event.setup
        session.process = process

    def _note_call(
        self, started: Moment, ended: Moment, failed: bool, describe: Callable[[], Call]
    ) -> None:
        if begun := self._read_call(started, failed, describe):
            self._note_end(begun, started, ended, failed)

    def _read_call(
        self, started: Moment, has_failed: bool, describe: Callable[[], Call]
    ) -> Begun | None:
        try:
            owner, method, feed, outputs, run_options = describe()
            call = Call(owner, method, _given_inputs(feed), _given_names(outputs), run_options)
            shapes = tuple([(name, shape_of(value)) for name, value in call.feed.items()])
            key = call.method, shapes, call.outputs, call.run_options is None
            hash(key)
        except Exception as error:
            raise_if_the_programs(error)
            return None  # The arguments are so wrong that the runtime refuses them too.
        session = self._sessions.get(id(call.owner))
        if session is None:
            return None
        process = self._this_process(session.runtime)
        if session.process is not process:
            self._declare(process, session, started, started, "inherited")
        known = process.signatures.get((session.model, key))
        is_exact = True
        if known is None:
            known, is_exact = self._new_signature(process, session, call, key)
        is_counted, sample = is_exact and not has_failed, None
        if is_counted:
            known.calls += 1
            if known.calls in SAMPLED_CALLS:
                sample = process.samples.offer(
                    session.setup, known.signature, known.calls, call.feed
                )
        return Begun(process, session, known, is_counted, sample)

    def _note_end(self, begun: Begun, started: Moment, ended: Moment, failed: bool) -> None:
        process, session, known, is_counted, sample = begun
        if process.pid != os.getpid():
            return  # The call began before a fork, and is the parent's.
        if failed and is_counted:  # A replay of these inputs would fail too.
            known.calls -= 1
            if sample:
                os.remove(sample)
        if len(process.threads) >= _THREAD_NUMBERS:
            process.threads.clear()
        seconds = ended.at - started.at
        fields = (
            started.at - self._to.started,
            seconds,
            ended.process_cpu - started.process_cpu,
            _cpu_of_others(process.last_end, started),
            session.number,
            known.number,
            process.threads.setdefault(started.thread, len(process.threads)),
            failed,
        )
        process.last_end = ended
        process.journal.add_call(session.setup_number, seconds, fields)

    def _new_signature(
        self, process: _Process, session: _Session, call: Call, key: tuple[Any, ...]
    ) -> tuple[_KnownSignature, bool]:
        """The signature to file a call under, and whether it has exactly the call's shapes."""
        inputs = [
            describe_input(str(name), value, session.input_types.get(name, ""))
            for name, value in call.feed.items()
        ]
        size = session.model, call.method, size_class(inputs)
        if len(process.signatures) >= _MOST_SIGNATURES and size in process.by_size:
            return process.by_size[size], False
        signature = Signature(
            key=hashlib.sha256(json.dumps([session.model, inputs]).encode()).hexdigest()[:16],
            method=call.method,
            inputs=inputs,
            outputs=list(call.outputs or ()),
            run_options=_run_entries(call.run_options),
        )
        known = _KnownSignature(process.journal.add_event(signature), signature)
        process.signatures[session.model, key] = process.by_size[size] = known
        return known, True

    def _note_exit(self) -> None:
        if self._process and self._process.pid == os.getpid():
            journal = self._this_process(runtime="").journal
            journal.flush()
            journal.add_event(layout.ProcessEnd(perf_counter() - self._to.started))


@cache
def recorder_for(to: Destination) -> Recorder:
    """The one recorder of this process, which both kinds of session share."""
    return Recorder(to)


def _given_inputs(feed: Mapping[str, Any]) -> dict[str, Any]:
    """None for an optional input is the same as leaving it out."""
    # The runtime, too, reads a dict's own items, whatever its subclass says.
    items = dict.items(feed) if isinstance(feed, dict) else feed.items()
    return {name: value for name, value in items if value is not None}


def _given_names(names: Sequence[str] | None) -> tuple[str, ...]:
    """The official API takes a name as bytes too."""
    return () if names is None else tuple(map(os.fsdecode, names))


def _cpu_of_others(earlier: Moment | None, later: Moment) -> float:
    """The CPU time that other threads than the caller used in a pause, such as idle workers."""
    if earlier is None or later.at <= earlier.at:
        return 0.0
    own = later.thread_cpu - earlier.thread_cpu if later.thread == earlier.thread else 0.0
    return max(later.process_cpu - earlier.process_cpu - max(own, 0.0), 0.0)


def _run_entries(run_options: Any) -> dict[str, str] | None:
    """Run options cannot be listed, so this asks for the one entry that bears on speed."""
    if run_options is None:
        return None
    if cls := official_class(run_options):  # `ortcfg.RunOptions` have none.
        with ignoring(RuntimeError):  # It is not set.
            return {_SHRINKAGE_ENTRY: str(cls.get_run_config_entry(run_options, _SHRINKAGE_ENTRY))}
    return {}


def _default_threads() -> int:
    """The runtime sizes its pool for the host, whatever the process is allowed."""
    written = os.environ.get("ORT_INTRA_OP_NUM_THREADS", "")
    if written.isdecimal() and int(written):
        return int(written)
    return physical_cores(range(os.cpu_count() or 1))
