"""The program of the two idle processes that `supervisor` keeps beside a command.

Each starts with every signal blocked, in an interpreter that has only the standard library.
"""

import os
import select
import signal
import sys
from contextlib import suppress

# The supervisor tells the guard when it stops because the command has, and when it runs again.
FOLLOWING, RUNNING = b"f", b"r"
_SECONDS_BETWEEN_LOOKS = 0.1


def is_stopped(pid: int) -> bool:
    """Whether a signal has stopped this process. Only Linux tells."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].split()[0] == b"T"
    except (OSError, IndexError):
        return False


def witness() -> None:
    """Answer each question with the signals that have come since the last."""
    while os.read(0, 1):
        numbers = []
        while pending := signal.sigpending():
            numbers.append(str(int(signal.sigwait(pending))))
        os.write(1, " ".join(numbers).encode() + b"\n")


def guard(supervisor: int, command: int, group: int) -> None:
    """Kill or stop the command when that is done to the supervisor, which cannot pass it on."""

    def send(number: int) -> None:
        with suppress(OSError):
            # Alone, the command would have led the group, so one that it makes stands for that.
            if group == supervisor and os.getpgid(command) == command:
                os.killpg(command, number)
            else:
                os.kill(command, number)

    state, looks_out_of_step = RUNNING, 0
    while True:
        if select.select([0], [], [], _SECONDS_BETWEEN_LOOKS)[0]:
            state, looks_out_of_step = os.read(0, 1), 0
            if not state:
                send(signal.SIGKILL)
                return
        elif not is_stopped(supervisor) or is_stopped(command):
            looks_out_of_step = 0
        elif looks_out_of_step == 0:  # A group's signal may be on its way to the other one.
            looks_out_of_step = 1
        elif state == FOLLOWING:  # Someone has continued or killed the command by its own id.
            os.write(1, b".")  # This tells the supervisor not to pass the signal on.
            os.kill(supervisor, signal.SIGCONT)
            looks_out_of_step = 0
        else:
            send(signal.SIGSTOP)


if __name__ == "__main__":
    if sys.argv[1] == "witness":
        witness()
    else:
        guard(*map(int, sys.argv[2:]))
