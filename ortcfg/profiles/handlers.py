"""The table of named handlers. `ortcfg.registry` is its public face."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ortcfg.profiles.options import SessionOptions

Handler = Callable[["SessionOptions"], object]


class _Registered(NamedTuple):
    handler: Handler
    is_file: bool  # Whether `register_profiles` made it from a file.


# The default is kept under None. Every access is one atomic operation, so no lock is needed, and
# none is held while a handler runs.
_handlers: dict[str | None, _Registered] = {}
# The profile/ folders that `register_profiles` was given, the latest first.
folders: list[str] = []


def put(name: str | None, handler: Handler, is_file: bool = False) -> None:
    _handlers[name] = _Registered(handler, is_file)


def find(name: str | None) -> Handler | None:
    """The handler of a name. A blank name means the default one."""
    found = _handlers.get(name if name and name.strip() else None)
    return found.handler if found else None


def by_hand(name: str | None) -> Handler | None:
    """The handler of a name, unless it only stands for a file."""
    found = _handlers.get(name)
    return found.handler if found and not found.is_file else None


def names() -> list[str]:
    return sorted(name for name in _handlers.copy() if name is not None)


def is_empty() -> bool:
    return not _handlers


def clear() -> None:
    _handlers.clear()
    folders.clear()
