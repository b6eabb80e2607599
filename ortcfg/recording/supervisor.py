"""Standing in for a command: it gets each signal once, and we stop and end when it does.

The command stays in our process group, so it keeps its terminal and its place in a pipeline. A
signal to that group reaches it directly, and one to our process id must be passed on. A handler
cannot tell which it got, so a witness stands by in the group. A guard outside the group acts on
the two signals that we cannot catch. `companions.py` is the program of both.
"""

import os
import select
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from ortcfg.launch.execution import become
from ortcfg.recording import companions

_CATCHABLE = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
_STOPS = {signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
# The system queues real-time signals. Any other is merged with a like one that is still waiting.
_FIRST_QUEUED = getattr(signal, "SIGRTMIN", signal.NSIG)
# A service manager signals each process in turn, so the witness may get a signal after we do.
_SECONDS_FOR_THE_WITNESS = 0.05


class Ending(NamedTuple):
    return_code: int  # It is negative for a death by a signal.
    cpu_seconds: float


@contextmanager
def run_to_end(
    command: Sequence[str], environment: Mapping[str, str], given_up: Iterable[int] = ()
) -> Iterator[Ending]:
    """Run a command, and say how it ended.

    The block ignores signals, because they were meant for the command.

    Args:
        command: The program and its arguments.
        environment: Its variables.
        given_up: Descriptors that only the command shall hold once it runs. Whoever has the other
            end of a pipe then sees it when the command closes one.

    Raises:
        OSError: The command cannot be started.
    """
    handlers = {number: signal.getsignal(number) for number in _CATCHABLE}
    ignored = {number for number, handler in handlers.items() if handler == signal.SIG_IGN}
    # Signals wait until the command has been forked. The companions keep them blocked.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _CATCHABLE)
    try:
        with ExitStack() as stack:
            caught = stack.enter_context(_catching_signals())
            job = _start(stack, command, environment, ignored, mask)
            _give_up(given_up)
            signal.pthread_sigmask(signal.SIG_SETMASK, [])
            ending = job.wait(caught)
        yield ending
    finally:
        for number, handler in handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


@contextmanager
def _catching_signals() -> Iterator[int]:
    """Give a descriptor from which each signal can be read as a byte, and ignore them afterwards.

    Waiting for blocked signals would miss those that go to one of NumPy's threads.
    """
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    os.set_blocking(writing, False)
    before = signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
    try:
        for number in _CATCHABLE:
            signal.signal(number, lambda *_: None)
        yield reading
    finally:
        for number in _CATCHABLE - {signal.SIGCHLD}:
            signal.signal(number, signal.SIG_IGN)
        signal.set_wakeup_fd(before)
        os.close(reading)
        os.close(writing)


def _start(
    stack: ExitStack,
    command: Sequence[str],
    environment: Mapping[str, str],
    ignored: set[Any],
    mask: set[Any],
) -> "_Job":
    """The command waits at a gate until the companions exist. `stack` ends them."""
    (gate, gate_opener), (errors, error_writer) = os.pipe(), os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            os.close(gate_opener)
            if os.read(gate, 1):
                _become_with_signals(command, environment, ignored, mask)
        except OSError as error:
            os.write(error_writer, str(error.errno).encode())
        finally:
            os._exit(127)
    os.close(gate)
    os.close(error_writer)
    try:
        with open(errors, "rb") as said:
            with open(gate_opener, "wb", buffering=0) as opener:
                witness = _start_companion(stack, "witness")
                guard = _start_companion(stack, "guard", os.getpid(), pid, os.getpgrp())
                with suppress(BrokenPipeError):  # It was killed at the gate, as `wait` will find.
                    opener.write(b".")
            if number := int(said.read() or 0):
                raise OSError(number, os.strerror(number))
    except OSError:
        os.waitpid(pid, 0)
        raise
    return _Job(pid, witness, guard)


def _become_with_signals(
    command: Sequence[str], environment: Mapping[str, str], ignored: set[Any], mask: set[Any]
) -> NoReturn:
    """Give the command the ignored and the blocked signals that we were started with."""
    for number in _CATCHABLE:
        signal.signal(number, signal.SIG_IGN if number in ignored else signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    become(command, environment)


def _start_companion(stack: ExitStack, role: str, *numbers: int) -> subprocess.Popen[bytes]:
    # The source is given as text, so that `pkill -f ortcfg` does not look like a group's signal.
    source = Path(companions.__file__).read_text("utf-8")
    python = [sys.executable, "-I", "-S", "-c", "import os; exec(os.environ['SOURCE'])"]
    process = subprocess.Popen(
        [*python, role, *map(str, numbers)],
        env=os.environ | {"SOURCE": source},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=role == "guard",
    )
    stack.enter_context(process)
    stack.callback(process.kill)  # This comes first: the guard takes a closed pipe for our death.
    return process


def _give_up(descriptors: Iterable[int]) -> None:
    with open(os.devnull, "r+b") as nowhere:
        for descriptor in descriptors:
            os.dup2(nowhere.fileno(), descriptor)


class _Job:
    """A command that has started."""

    def __init__(
        self, pid: int, witness: subprocess.Popen[bytes], guard: subprocess.Popen[bytes]
    ) -> None:
        self._pid, self._witness, self._guard = pid, witness, guard

    def wait(self, caught: int) -> Ending:
        """Pass on the signals from this descriptor until the command ends."""
        while True:
            changed, status, used = os.wait4(self._pid, os.WNOHANG | os.WUNTRACED)
            if not changed:
                select.select([caught], [], [])
                self._pass_on_signals(caught)
            elif os.WIFSTOPPED(status):
                self._follow_stop(os.WSTOPSIG(status))
            else:
                _move_terminal(self._pid, os.getpgrp())
                return Ending(os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime)

    def _pass_on_signals(self, caught: int) -> None:
        ours = _read_signals(caught)
        if not ours:
            return
        time.sleep(_SECONDS_FOR_THE_WITNESS)
        to_the_group = Counter(self._ask_witness())
        # Each signal that we take needs an answer from after it came.
        while more := _read_signals(caught):
            ours += more
            to_the_group.update(self._ask_witness())
        for number in _without_cancelled(ours):
            if number == signal.SIGCONT and self._guard_has_woken_us():
                continue
            is_for_group = to_the_group[number] > 0
            if number >= _FIRST_QUEUED:
                to_the_group[number] -= 1
            with suppress(OSError):  # It has just ended, or belongs to another user now.
                self._pass_on(number, is_for_group)

    def _pass_on(self, number: int, is_for_group: bool) -> None:
        if self._leads_for_us() and (is_for_group or number == signal.SIGCONT):
            os.killpg(self._pid, number)
        elif not is_for_group:
            os.kill(self._pid, number)

    def _leads_for_us(self) -> bool:
        """Whether the command has made a group of its own, where alone it would have led ours."""
        with suppress(ProcessLookupError):
            return os.getpgrp() == os.getpid() and os.getpgid(self._pid) == self._pid
        return False

    def _ask_witness(self) -> list[int]:
        """The signals that have reached our whole group since the last question."""
        witness = self._witness
        assert witness.stdin and witness.stdout
        if witness.poll() is not None:
            return []
        # It is still stopped if the group was, and only we were continued.
        was_stopped = companions.is_stopped(witness.pid)
        if was_stopped:
            witness.send_signal(signal.SIGCONT)
        with suppress(BrokenPipeError):
            witness.stdin.write(b"?")
        numbers = list(map(int, witness.stdout.readline().split()))
        return [number for number in numbers if not (was_stopped and number == signal.SIGCONT)]

    def _follow_stop(self, number: int) -> None:
        """Stop as the command has, so that whoever waits for us sees it."""
        wants_terminal = number in (signal.SIGTTIN, signal.SIGTTOU)
        # Alone, its group would have been the one that has the terminal.
        if wants_terminal and self._leads_for_us() and _move_terminal(os.getpgrp(), self._pid):
            os.killpg(self._pid, signal.SIGCONT)
            return
        self._tell_guard(companions.FOLLOWING)
        if number == signal.SIGSTOP:
            signal.raise_signal(number)
        else:
            handler = signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
            signal.signal(number, handler)
        self._tell_guard(companions.RUNNING)

    def _guard_has_woken_us(self) -> bool:
        """It does that when the command runs already, which then needs no second SIGCONT."""
        said = self._guard.stdout
        assert said
        return bool(select.select([said], [], [], 0)[0] and said.read(1))

    def _tell_guard(self, state: bytes) -> None:
        assert self._guard.stdin
        if self._guard.poll() is None:
            with suppress(BrokenPipeError):
                self._guard.stdin.write(state)


def _read_signals(caught: int) -> list[int]:
    """SIGCHLD is left out: it tells of our own children."""
    try:
        return [number for number in os.read(caught, 2**16) if number != signal.SIGCHLD]
    except BlockingIOError:
        return []


def _without_cancelled(numbers: list[int]) -> list[int]:
    """A stop and a SIGCONT cancel each other while they wait, and so they did in the witness."""
    kept: list[int] = []
    for number in numbers:
        if number == signal.SIGCONT:
            kept = [earlier for earlier in kept if earlier not in _STOPS]
        elif number in _STOPS:
            kept = [earlier for earlier in kept if earlier != signal.SIGCONT]
        kept.append(number)
    return kept


def _move_terminal(old_group: int, new_group: int) -> bool:
    """Put the new group in the terminal's foreground, if the old one is there."""
    # Unless it is blocked, SIGTTOU refuses this to a group in the background.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            if os.tcgetpgrp(terminal.fileno()) != old_group:
                return False
            os.tcsetpgrp(terminal.fileno(), new_group)
            return True
    except OSError:  # There is no terminal.
        return False
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
