"""Standard output and standard error, which may be closed, full or without a reader."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import TextIO

from ortcfg.errors import FileError


class _ClosedOutput(io.TextIOBase):
    """Stands in for a closed standard output, to which `print` would write nothing in silence."""

    def write(self, text: str) -> int:
        raise FileError("Cannot write to standard output: it is closed.")


@contextmanager
def usable_streams() -> Iterator[None]:
    """Give the block a `sys.stdout` and a `sys.stderr`. Python sets a closed one to None."""
    with ExitStack() as stack:
        if sys.stdout is None:
            stack.enter_context(redirect_stdout(_ClosedOutput()))
        elif isinstance(sys.stdout, io.TextIOWrapper):
            # An export is UTF-8 in any locale, and a file's name need not be Unicode.
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        if sys.stderr is None:  # Otherwise `print` would send messages to standard output.
            stack.enter_context(redirect_stderr(io.StringIO()))
        try:
            yield
        finally:
            say([])  # A warning that could not be written would change the status at exit.


@contextmanager
def printing() -> Iterator[None]:
    """Flush what the block prints. Raises BrokenPipeError or FileError if it cannot be written."""
    try:
        yield
        sys.stdout.flush()
    except FileError:
        raise
    except OSError as error:
        _discard(sys.stdout)
        if isinstance(error, BrokenPipeError):
            raise
        raise FileError(f"Cannot write to standard output: {error.strerror}.") from error


def say(messages: Iterable[str]) -> None:
    """Print on standard error, if that can be written. A failure there changes no exit status."""
    try:
        for message in messages:
            print(message, file=sys.stderr)
        sys.stderr.flush()
    except OSError:
        _discard(sys.stderr)


def _discard(stream: TextIO) -> None:
    """Python flushes once more at exit, and would fail on the same text again."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def inherited_descriptors() -> list[int]:
    """Those that this process was started with, and that a command inherits in turn."""
    inherited = []
    with suppress(OSError):  # Not every system lists them.
        for descriptor in map(int, os.listdir("/dev/fd")):
            with suppress(OSError):  # It was that of the listing itself.
                if os.get_inheritable(descriptor):
                    inherited.append(descriptor)
    return inherited
