"""The files that a command was asked to write."""

from collections.abc import Iterable
from pathlib import Path

from ortcfg.cli.request import Request
from ortcfg.errors import ArgumentError
from ortcfg.files import is_same_file, require_writable

_WRITTEN = ("output", "samples", "report")
_READ = ("model", "inputs", "source")


def require_free(request: Request, also_read: Iterable[Path] = ()) -> None:
    """Refuse before the work, and not after it. No overwrite=true reaches what is being read."""
    arguments = request.arguments
    taken = [*(arguments[key] for key in _READ if key in arguments), *also_read]
    for key in _WRITTEN:
        if key in arguments:
            if any(is_same_file(arguments[key], other) for other in taken):
                raise ArgumentError(
                    f"{key}={arguments[key]} is a file that this command also uses. Name another."
                )
            require_writable(arguments[key], may_overwrite(request))
            taken.append(arguments[key])


def may_overwrite(request: Request) -> bool:
    return bool(request.arguments.get("overwrite"))
