"""The table of named handlers. `ortcfg.registry` is its public face."""

from collections.abc import Callable
from typing import NamedTuple

from ortcfg.profiles.options import SessionOptions

Handler = Callable[[SessionOptions], object]


class _Registered(NamedTuple):
    handler: Handler
    is_file: bool  # Whether `register_profiles` made it from a file.


# The default is kept under None. Every access is one atomic dict operation, so no lock is
# needed, and none is held while a handler runs.
_handlers: dict[str | None, _Registered] = {}


def put(name: str | None, handler: Handler, is_file: bool = False) -> None:
    _handlers[name] = _Registered(handler, is_file)


def find(name: str | None, only_by_hand: bool = False) -> Handler | None:
    """The handler of a name. A blank name means the default one."""
    found = _handlers.get(name if name and name.strip() else None)
    if found is None or (only_by_hand and found.is_file):
        return None
    return found.handler


def names() -> list[str]:
    return sorted(name for name in _handlers.copy() if name is not None)


def clear() -> None:
    _handlers.clear()
