"""Names for handlers. A handler is any callable that changes the `SessionOptions` it is given."""

from ortcfg.errors import ArgumentError, ProfileNotFoundError
from ortcfg.profiles import handlers
from ortcfg.profiles.handlers import Handler
from ortcfg.profiles.options import SessionOptions
from ortcfg.support.log import warn

__all__ = ["apply", "create", "names", "register", "register_default", "reset"]


def register(name: str, handler: Handler) -> None:
    """Give a handler a name, in place of any that had it.

    Args:
        name: Text that is not blank. Case and spaces count.
        handler: It is called with the options to change, at every use.
    """
    if not isinstance(name, str) or not name.strip():
        raise ArgumentError(f"A handler's name must be text that is not blank, not {name!r}.")
    handlers.put(name, _callable(handler))


def register_default(handler: Handler) -> None:
    """Set the handler that runs when no name is given.

    Args:
        handler: It is called with the options to change, at every use.
    """
    handlers.put(None, _callable(handler))


def create(name: str | None = None, fallback: bool = True) -> SessionOptions:
    """New options, changed by the named handler.

    Args:
        name: The handler's name. None or a blank one means the default handler.
        fallback: Whether an unknown name gets the default handler and a warning. If not, it
            raises `ProfileNotFoundError`.
    """
    return apply(SessionOptions(), name, fallback)


def apply(
    options: SessionOptions, name: str | None = None, fallback: bool = True
) -> SessionOptions:
    """Change `options` by the named handler, and return them.

    Args:
        options: The options to change.
        name: The handler's name. None or a blank one means the default handler.
        fallback: Whether an unknown name gets the default handler and a warning. If not, it
            raises `ProfileNotFoundError`.
    """
    if options is None or not isinstance(name, str | None):
        raise ArgumentError("apply takes options and the name of a handler.")
    handler = handlers.find(name)
    if handler is None and name and name.strip():
        if not fallback:
            raise ProfileNotFoundError(f"Configuration not found for '{name}'")
        warn(f"Configuration not found for '{name}'; using the default")
        handler = handlers.find(None)
    if handler is not None:
        handler(options)
    return options


def names() -> list[str]:
    """The registered names, sorted."""
    return handlers.names()


def reset() -> None:
    """Forget the default and every name."""
    handlers.clear()


def _callable(handler: Handler) -> Handler:
    if not callable(handler):
        raise ArgumentError(f"A handler must be callable, and {handler!r:.80} is not.")
    return handler
