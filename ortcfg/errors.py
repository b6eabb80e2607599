"""Every error that ortcfg raises, and the problems that describe a bad profile."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple


class Source(NamedTuple):
    """Where a value was set: a file and line, or words such as "override x=1"."""

    origin: str
    line: int | None = None
    # The value as it was written, with its interpolations, if it took text from the environment.
    written: Any = None

    def __str__(self) -> str:
        return self.origin if self.line is None else f"{self.origin}:{self.line}"


class Problem(NamedTuple):
    """One thing wrong with a profile. `code` names the kind, where other code must tell."""

    message: str
    remedy: str
    source: Source
    key: str | None = None
    value: Any = None
    severity: Literal["error", "warning"] = "error"
    code: str | None = None

    @property
    def file(self) -> str | None:
        return None if self.source.line is None else self.source.origin

    @property
    def line(self) -> int | None:
        return self.source.line

    def __str__(self) -> str:
        subject = f"{self.key}: " if self.key else ""
        if self.key and self.value is not None:
            subject = f"{self.key} = {brief(self.source.written or self.value)}: "
        return f"{self.source}: {subject}{self.message}. {self.remedy}"


# The codes of problems.
PROVIDER_MISSING = "provider_missing"
PROFILE_DISCARDED = "profile_discarded"
FOREIGN_LAYOUT = "foreign_layout"


class OrtcfgError(Exception):
    """The base of every error that ortcfg raises."""


class ProfileError(OrtcfgError, ValueError):
    """Settings are wrong, or cannot take effect here. `problems` lists every reason."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        """Takes every `Problem` that was found."""
        self.problems = tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class UnknownOptionError(ProfileError, AttributeError):
    """`SessionOptions` has no such attribute."""


class OfficialOnlyError(OrtcfgError, AttributeError):
    """A method of the official API was looked for on `Session` or `RunOptions`."""


class ProfileNotFoundError(OrtcfgError, KeyError):
    """No handler or file has this name."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put the sentence in quotes.


class ArgumentError(OrtcfgError, ValueError, TypeError):
    """An argument of a function or a command is wrong."""


class InputError(OrtcfgError, ValueError):
    """The values or names given to `run` do not fit the model."""


class FileError(OrtcfgError, OSError):
    """A file cannot be read or written."""


class MissingFileError(FileError, FileNotFoundError):
    """A model or another named file does not exist."""


class ExistingFileError(FileError, FileExistsError):
    """Writing would replace a file, and that was not asked for."""


class LibraryError(OrtcfgError, ImportError):
    """ONNX Runtime, or a package that a feature needs, is missing or unusable."""


class StateError(OrtcfgError, RuntimeError):
    """The object cannot do this now: a session is closed, or did not survive a fork."""


class OrtError(OrtcfgError, RuntimeError):
    """ONNX Runtime reported a failure. `code` is its `OrtErrorCode`."""

    def __init__(self, code: int, message: str) -> None:
        """Takes the runtime's `code` for the failure, and its `message`."""
        super().__init__(code, message)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[1])


class RunTimeoutError(OrtcfgError, TimeoutError):
    """A run was stopped because its `timeout` had passed."""


class MeasurementError(OrtcfgError, RuntimeError):
    """The baseline could not be measured, so nothing can be compared with it."""


def brief(value: Any) -> str:
    """The start of a value's repr, for a message."""
    try:
        return f"{value!r:.120}"
    except ValueError:  # Python refuses to print an integer of thousands of digits.
        return "(too long to show)"


def is_wrong_on_this_cpu(error: Exception) -> bool:
    """A model that would give wrong numbers is an error under any profile, however lenient."""
    problems = error.problems if isinstance(error, ProfileError) else ()
    return any(problem.code == FOREIGN_LAYOUT for problem in problems)
