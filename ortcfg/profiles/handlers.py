"""The table of named handlers. `ortcfg.registry` is its public face."""

from collections.abc import Callable

from ortcfg.profiles.options import SessionOptions

Handler = Callable[[SessionOptions], object]

# The default is kept under None. Every access is one atomic dict operation, so no lock is
# needed, and none is held while a handler runs.
_handlers: dict[str | None, Handler] = {}


def put(name: str | None, handler: Handler) -> None:
    _handlers[name] = handler


def find(name: str | None) -> Handler | None:
    return _handlers.get(name if name and name.strip() else None)


def names() -> list[str]:
    return sorted(name for name in _handlers.copy() if name is not None)


def clear() -> None:
    _handlers.clear()
