"""Becoming a command, as `env` does, and taking back what Python's own start has changed.

A launcher waits for these imports, so they are only of modules that every interpreter has loaded.
"""

import _signal  # type: ignore[import-not-found]
import errno
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import NoReturn

# In the C locale, Python sets LC_CTYPE to the first of these that the system has.
_PYTHONS_LOCALES = ("C.UTF-8", "C.utf8", "UTF-8")
_SHELL = "/bin/sh"


def given_environment() -> dict[str, str]:
    """A copy of this process's variables, with the LC_CTYPE that it was started with, if any."""
    # Python refuses to hand on a variable without a name.
    environment = {name: value for name, value in os.environ.items() if name}
    if environment.get("LC_CTYPE") not in _PYTHONS_LOCALES:
        return environment
    try:
        with open("/proc/self/environ", "rb") as file:
            at_start = file.read().split(b"\0")
    except OSError:  # Only Linux keeps them, and the value may be the user's own.
        return environment
    own = [item.partition(b"=")[2] for item in at_start if item.startswith(b"LC_CTYPE=")]
    if own:
        environment["LC_CTYPE"] = os.fsdecode(own[0])
    else:
        del environment["LC_CTYPE"]
    return environment


def become(command: "Sequence[str]", environment: "Mapping[str, str]") -> "NoReturn":
    """Replace this process with the command. Windows cannot do that, and has `call`.

    Raises:
        OSError: The command cannot be started.
    """
    # Python ignores these two, and a command would inherit that.
    before = {
        number: _signal.signal(number, _signal.SIG_DFL)
        for number in (_signal.SIGPIPE, _signal.SIGXFSZ)
    }
    try:
        _search_and_execute(list(command), environment)
    finally:
        for number, handler in before.items():
            _signal.signal(number, handler)


if sys.platform == "win32":

    def call(command: "Sequence[str]", environment: "Mapping[str, str]") -> int:
        """Start the command, wait for it, and return its exit status."""
        import subprocess

        # The console tells the command of Ctrl-C itself.
        before = _signal.signal(_signal.SIGINT, lambda *_: None)
        try:
            return subprocess.call(command, env=environment)
        finally:
            _signal.signal(_signal.SIGINT, before)


def _search_and_execute(command: list[str], environment: "Mapping[str, str]") -> "NoReturn":
    name = command[0]
    if "/" in name:
        _execute(name, command, environment)
    failure: OSError = FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    for folder in environment.get("PATH", os.defpath).split(os.pathsep):
        try:
            _execute(os.path.join(folder, name), command, environment)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:  # A later folder may have one that can be run.
            failure = error
    raise failure


def _execute(path: str, command: list[str], environment: "Mapping[str, str]") -> "NoReturn":
    try:
        os.execve(path, command, environment)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    # An executable file in no format that the system knows is a script without a #! line.
    os.execve(_SHELL, [_SHELL, path, *command[1:]], environment)
