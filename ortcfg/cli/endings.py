"""How a command ends when it does not succeed: by a signal, or with an error."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from ortcfg.errors import OrtcfgError

TERMINATED = 143  # the shell's status for SIGTERM
_SIGNALLED = 128  # A shell adds this to the number of the signal that ended a command.

STOP_SIGNALS = [signal.SIGTERM]
if hasattr(signal, "SIGHUP"):  # Windows has none.
    STOP_SIGNALS.append(signal.SIGHUP)


class Terminated(KeyboardInterrupt):
    """A signal asked the command to stop. Whatever cleans up after Ctrl-C does so after this."""


class StopRequest:
    """A signal handler that raises `Terminated`, once."""

    def __init__(self) -> None:
        self.received = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        # A signal often comes twice, to the process and to its group. A second exception
        # would break off the cleaning up.
        if not self.received:
            self.received = True
            raise Terminated


@contextmanager
def stopping_on(signals: list[signal.Signals], request: StopRequest) -> Iterator[None]:
    """Handle signals inside the block, and restore their handlers after it.

    Args:
        signals: The signals. One that is ignored, as SIGHUP is under nohup, stays ignored.
        request: Their handler, which tells afterwards whether one came.
    """
    previous = {}
    try:
        with suppress(ValueError):  # Only the main thread may set a handler.
            for number in signals:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    previous[number] = signal.signal(number, request)
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def shell_status(return_code: int) -> int:
    """The status that a shell gives for this code, which is negative for a death by a signal."""
    return return_code if return_code >= 0 else _SIGNALLED - return_code


def die_of(number: int) -> None:
    """End this process by this signal. It returns in a container's first process, which cannot."""
    if sys.platform != "win32":
        import resource

        # A core file of ours would replace that of the command.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if number != signal.SIGKILL:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
        signal.raise_signal(number)


def wants_traceback() -> bool:
    return os.environ.get("HYDRA_FULL_ERROR") == "1"


def failure_message(error: Exception) -> str:
    """What to tell the user about an error that ended a command or a job."""
    if isinstance(error, OrtcfgError):
        return str(error)
    return f"{error!r}\nSet HYDRA_FULL_ERROR=1 for the traceback."
