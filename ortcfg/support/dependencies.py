"""What a piece of work has read of the world, so that its result can be used again.

Code asks its questions about files and variables through this module. Inside a `Dependencies`
block the answers are noted, and a stored result holds for as long as they all stay the same.
"""

from __future__ import annotations

import os
import stat
import time
from _thread import _local

from ortcfg.support.guest import ignoring

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# The device, the inode, the size, and the times of modification and of change in nanoseconds.
FileState = tuple[int, int, int, int, int]

_LONGEST_CONTENT = 2**20  # bytes, which is more than any file that is compared by its content


def state_of(file: str | os.PathLike[str] | int) -> FileState | None:
    """The state of a file or folder, by its path or descriptor. It is None if there is none.

    No program can set the change time back, so a file in the same state has not been touched.
    """
    with ignoring(OSError, ValueError):
        status = os.stat(file)
        if stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode):
            times = status.st_mtime_ns, status.st_ctime_ns
            return status.st_dev, status.st_ino, status.st_size, *times
    return None


def _content_of(path: str) -> bytes | None:
    """What tells one small file from another, or None if there is none."""
    with ignoring(OSError, ValueError):
        if stat.S_ISREG(os.stat(path).st_mode):
            with ignoring(OSError), open(path, "rb") as file:
                return b"readable:" + file.read(_LONGEST_CONTENT)
            return b"unreadable"
    return None


def _absolute(path: str) -> str:
    path = os.path.expanduser(path)
    # The working directory may have been removed, which is no matter for an absolute path.
    return path if os.path.isabs(path) else os.path.join(os.getcwd(), path).removesuffix("/.")


# Python makes a result that has rested on one of these again. The preloaded library cannot afford
# that, and compares hashes.
UNVOUCHED = "a file whose state cannot vouch for its content"
MODEL_BYTES = "the bytes of a model"

_QUESTIONS: dict[str, Callable[[str], Any]] = {
    "state": state_of,
    "content": _content_of,
    "is_folder": os.path.isdir,
    "absolute": _absolute,
    "real_path": os.path.realpath,
    UNVOUCHED: lambda _: "unknown",
    MODEL_BYTES: lambda _: "unknown",
}

_thread = _local()


class Dependencies:
    """Notes what this thread asks inside its block. An enclosing block depends on that too."""

    def __init__(self) -> None:
        self.answers: dict[tuple[str, str], Any] = {}  # by the question and its subject
        self.variables: dict[str, str | None] = {}
        self.until = float("inf")  # on `time.time`

    def __enter__(self) -> Dependencies:
        self._outer, _thread.current = current(), self
        return self

    def __exit__(self, *exception: object) -> None:
        _thread.current = self._outer
        self.pass_on()

    def pass_on(self) -> None:
        """Make the work that is under way depend on all of this."""
        if outer := current():
            outer.answers = self.answers | outer.answers
            outer.variables = self.variables | outer.variables
            outer.until = min(outer.until, self.until)

    def still_hold(self) -> bool:
        with ignoring(OSError):
            return time.time() < self.until and all(
                _QUESTIONS[question](subject) == answer
                for (question, subject), answer in self.answers.items()
            )
        return False


class unnoted(Dependencies):
    """A block whose questions the work around it does not depend on."""

    def pass_on(self) -> None:
        pass


def current() -> Dependencies | None:
    """The innermost block of this thread."""
    return getattr(_thread, "current", None)


def ask(question: str, subject: str | os.PathLike[str]) -> Any:
    """The answer to one of `_QUESTIONS` about a path."""
    answer = _QUESTIONS[question](os.fspath(subject))
    note(question, subject, answer)
    return answer


def note(question: str, subject: str | os.PathLike[str], answer: Any) -> None:
    if dependencies := current():
        dependencies.answers.setdefault((question, os.fspath(subject)), answer)


def absolute(path: str | os.PathLike[str]) -> str:
    """The path without a leading `~`, and from the root."""
    return os.fspath(path) if os.path.isabs(path) else str(ask("absolute", path))


def variable(name: str) -> str | None:
    """The value of an environment variable."""
    value = os.environ.get(name)
    if dependencies := current():
        dependencies.variables.setdefault(name, value)
    return value


def expire(after: float = float("-inf")) -> None:
    """The result holds for this many seconds at most. By default, it is never used again."""
    if dependencies := current():
        dependencies.until = min(dependencies.until, time.time() + after)
