"""What the wrappers tell of sessions and calls, on its way to this process's journal.

Nothing here may break the program. Whatever fails stops the recording of this process, with one
line on standard error. What the program's own signal handler raises goes on to the program.
"""

import atexit
import hashlib
import json
import os
import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from time import perf_counter
from typing import Any, NamedTuple, TypeVar

from ortcfg.machine.cpus import cpus_here, physical_cores
from ortcfg.recording import layout
from ortcfg.recording.capture.journal import Journal
from ortcfg.recording.capture.observations import (
    BeforeOpen,
    Call,
    Moment,
    Opened,
    cpu_of_others,
    given_inputs,
    given_names,
    is_in_event_loop,
    now,
    run_entries,
)
from ortcfg.recording.capture.samples import SAMPLED_CALLS, KeptCall, Samples
from ortcfg.recording.capture.snapshots import Snapshots, thread_ids
from ortcfg.recording.environment import Destination
from ortcfg.recording.layout import Setup, Signature
from ortcfg.recording.stamps import stamps_after_load
from ortcfg.recording.values import describe_input, shape_of, size_class
from ortcfg.support.forking import holding_off_forks
from ortcfg.support.guest import ignoring, print_line, raise_if_the_programs
from ortcfg.support.locks import Lock

T = TypeVar("T")

# After this many signatures, a call is filed under an earlier one of about its size.
_MOST_SIGNATURES = 2048
_LONGEST_REASON = 80  # characters
_THREAD_NUMBERS = 2**16
_ASYNCHRONOUS = ("run_async", "arun")


@dataclass(slots=True)
class _Session:
    setup: Setup
    model: str
    input_types: dict[str, str]
    output_types: dict[str, str]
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
        self.journal, self.samples, self.snapshots = Journal(to), Samples(to), Snapshots(to.started)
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

    def add_snapshot(self) -> None:
        if snapshot := self.snapshots.take():
            self.journal.add_event(snapshot)


class Begun(NamedTuple):
    """A call whose arguments have been read. It holds nothing of the program's."""

    process: _Process
    session: _Session
    known: _KnownSignature
    is_counted: bool  # whether it is among `known.calls`
    sample: KeptCall | None


class Recorder:
    def __init__(self, to: Destination) -> None:
        self._to, self._lock = to, Lock()
        self._sessions: dict[int, _Session] = {}  # by the id of the owner
        # The garbage collector may free a session at any point, so that is only queued.
        self._freed: deque[tuple[_Session, float]] = deque()
        self._process: _Process | None = None
        self._has_stopped = False
        atexit.register(self._guarded, self._note_exit)

    def opened(self, before: BeforeOpen, cause: str, describe: Callable[[], Opened]) -> None:
        """Note a session whose load has just ended.

        Args:
            before: What `before_open` gave as the load began.
            cause: "opened" or "set_providers".
            describe: Gives the session. It is called here, so that its failure is contained too.
        """
        self._guarded(self._note_open, before, now(), cause, describe)

    def called(
        self, started: Moment, failed: bool, describe: Callable[[], Call], result: Any
    ) -> None:
        """Note a call that has just ended.

        Args:
            started: When it began.
            failed: Whether it raised.
            describe: Gives the call.
            result: What it returned.
        """
        self._guarded(self._note_call, started, now(), failed, describe, result)

    def beginning(self, describe: Callable[[], Call]) -> Begun | None:
        """Read the arguments of a call during which the program goes on. `ended` must follow."""
        return self._guarded(self._read_call, now(), False, describe)

    def ended(self, begun: Begun | None, started: Moment, failed: bool, result: Any = None) -> None:
        """Note the end of a call, with what `beginning` gave and as `called` does."""
        if begun:
            self._guarded(self._note_end, begun, started, now(), failed, result)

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
        self, before: BeforeOpen, ended: Moment, cause: str, describe: Callable[[], Opened]
    ) -> None:
        started = before.moment
        with holding_off_forks():  # Reading odd options may import a module.
            opened = describe()
            files = stamps_after_load(opened.setup, opened.source, perf_counter() - started.at)
        owner_id, setup = id(opened.owner), opened.setup._replace(files=files)
        session = _Session(
            setup,
            setup.model_key,
            {node.name: node.type for node in opened.inputs},
            {node.name: node.type for node in opened.outputs},
            opened.runtime,
            weakref.ref(opened.owner, lambda _: self.closed(owner_id)),
        )
        self.closed(owner_id)  # A constructor can be called again on the same object.
        self._sessions[owner_id] = session
        process = self._this_process(opened.runtime)
        self._declare(process, session, started, ended, cause)
        if setup.sha256:
            process.samples.keep_model(setup.sha256, opened.source)
        process.snapshots.add_pool_threads(thread_ids() - before.threads)
        if ended.at >= process.snapshots.next_due:
            process.add_snapshot()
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
        self,
        started: Moment,
        ended: Moment,
        failed: bool,
        describe: Callable[[], Call],
        result: Any,
    ) -> None:
        if begun := self._read_call(started, failed, describe):
            self._note_end(begun, started, ended, failed, result)

    def _read_call(
        self, started: Moment, has_failed: bool, describe: Callable[[], Call]
    ) -> Begun | None:
        try:
            owner, method, feed, outputs, run_options = describe()
            call = Call(owner, method, given_inputs(feed), given_names(outputs), run_options)
            shapes = tuple([(name, shape_of(value)) for name, value in call.feed.items()])
            blocks_loop = call.method not in _ASYNCHRONOUS and is_in_event_loop()
            key = call.method, shapes, call.outputs, call.run_options is None, blocks_loop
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
            known, is_exact = self._new_signature(process, session, call, key, blocks_loop)
        is_counted, sample = is_exact and not has_failed, None
        if is_counted:
            known.calls += 1
            if known.calls in SAMPLED_CALLS:
                sample = process.samples.offer(
                    session.setup, known.signature, known.calls, call.feed
                )
        return Begun(process, session, known, is_counted, sample)

    def _note_end(
        self, begun: Begun, started: Moment, ended: Moment, failed: bool, result: Any
    ) -> None:
        process, session, known, is_counted, sample = begun
        if process.pid != os.getpid():
            return  # The call began before a fork, and is the parent's.
        if failed and is_counted:  # A replay of these inputs would fail too.
            known.calls -= 1
            if sample:
                os.remove(sample.stem + layout.CALL_INPUTS)
        elif sample and sample.share_for_outputs and type(result) is list:
            names = known.signature.outputs or session.output_types
            outputs = dict(zip(names, result, strict=False))
            process.samples.keep_outputs(sample, outputs, session.output_types)
        if len(process.threads) >= _THREAD_NUMBERS:
            process.threads.clear()
        seconds = ended.at - started.at
        fields = (
            started.at - self._to.started,
            seconds,
            ended.process_cpu - started.process_cpu,
            cpu_of_others(process.last_end, started),
            session.number,
            known.number,
            process.threads.setdefault(started.thread, len(process.threads)),
            failed,
        )
        process.last_end = ended
        process.journal.add_call(session.setup_number, seconds, fields)
        if ended.at >= process.snapshots.next_due:
            process.add_snapshot()

    def _new_signature(
        self,
        process: _Process,
        session: _Session,
        call: Call,
        key: tuple[Any, ...],
        in_event_loop: bool,
    ) -> tuple[_KnownSignature, bool]:
        """The signature to file a call under, and whether it has exactly the call's shapes."""
        inputs = [
            describe_input(str(name), value, session.input_types.get(name, ""))
            for name, value in call.feed.items()
        ]
        size = session.model, call.method, size_class(inputs)
        if len(process.signatures) >= _MOST_SIGNATURES and size in process.by_size:
            return process.by_size[size], False
        if size not in process.by_size:
            process.snapshots.next_due = 0.0  # A call of a new size may make the arena grow.
        signature = Signature(
            key=hashlib.sha256(json.dumps([session.model, inputs]).encode()).hexdigest()[:16],
            method=call.method,
            inputs=inputs,
            outputs=list(call.outputs or ()),
            run_options=run_entries(call.run_options),
            in_event_loop=in_event_loop,
        )
        known = _KnownSignature(process.journal.add_event(signature), signature)
        process.signatures[session.model, key] = process.by_size[size] = known
        return known, True

    def _note_exit(self) -> None:
        if self._process and self._process.pid == os.getpid():
            journal = self._this_process(runtime="").journal
            journal.flush()
            self._process.add_snapshot()
            journal.add_event(layout.ProcessEnd(perf_counter() - self._to.started))


@cache
def recorder_for(to: Destination) -> Recorder:
    """The one recorder of this process, which both kinds of session share."""
    return Recorder(to)


def _default_threads() -> int:
    """The runtime sizes its pool for the host, whatever the process is allowed."""
    written = os.environ.get("ORT_INTRA_OP_NUM_THREADS", "")
    if written.isdecimal() and int(written):
        return int(written)
    return physical_cores(range(os.cpu_count() or 1))
