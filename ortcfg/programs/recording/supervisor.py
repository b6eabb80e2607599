"""Running a command to its end, while the signals that are meant for it reach it exactly once."""

import signal
import subprocess
import sys
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_SIGNALLED = 128  # A shell adds this to the number of the signal that ended a command.
_POLL_SECONDS = 0.02
_WITNESS_SECONDS = 0.25

# It ends when any of those signals reaches it, or when we do.
_WITNESS = """
import os, signal
signal.signal(signal.SIGINT, signal.SIG_DFL)
signal.signal(signal.SIGQUIT, lambda *_: os._exit(0))
os.read(0, 1)
"""


def run_to_end(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """The exit status of this command in this environment, as a shell would give it.

    Ctrl-C reaches the whole process group, the command included, and `kill` reaches only us. A
    handler cannot tell which it was, and a second signal makes many servers quit at once. So an
    idle process stands by in the group, and a signal is passed on only if it has not got it too.

    Raises:
        OSError: The command cannot be started.
    """
    received: deque[int] = deque()
    with _catching_signals(received):
        witness = _start_witness()
        try:
            child = subprocess.Popen(command, env=environment, close_fds=False)
            while child.poll() is None:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_POLL_SECONDS)
                # On Windows, the console tells the command itself.
                if received and witness and child.poll() is None:
                    if _has_ended(witness):
                        witness.communicate()
                        witness = _start_witness()
                        received.clear()
                    else:
                        child.send_signal(received.popleft())
        finally:
            if witness:
                witness.kill()
                witness.communicate()
    return child.returncode if child.returncode >= 0 else _SIGNALLED - child.returncode


def _start_witness() -> subprocess.Popen[bytes] | None:
    if sys.platform == "win32":
        return None
    return subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _WITNESS],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def _has_ended(witness: subprocess.Popen[bytes]) -> bool:
    with suppress(subprocess.TimeoutExpired):
        witness.wait(_WITNESS_SECONDS)
    return witness.returncode is not None


@contextmanager
def _catching_signals(received: deque[int]) -> Iterator[None]:
    numbers = [getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)]
    # One that is ignored, as under nohup, stays so, and the command inherits that.
    before = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in numbers
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
