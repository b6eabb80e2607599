"""What a name means, and what no name means. Every entry point asks here."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import NamedTuple

from ortcfg.errors import ProfileNotFoundError, Source
from ortcfg.profiles import handlers
from ortcfg.profiles.chosen import RUN_VARIABLE, imposed
from ortcfg.profiles.files import ProfileFiles, checked_name_or_path
from ortcfg.profiles.handlers import Handler
from ortcfg.profiles.options import SessionOptions
from ortcfg.profiles.resolved import Resolved
from ortcfg.support.dependencies import expire, variable

DEFAULT = "default"
BASELINE = "stock"
PROFILE_VARIABLE = "ORTCFG_PROFILE"

# The names whose handlers are running. Such a handler may build on the file of its own name.
_running: ContextVar[frozenset[str | None]] = ContextVar("running", default=frozenset())


class Layers(NamedTuple):
    """Names to layer, the later over the earlier. Those without a handler mean files."""

    names: list[str]
    handlers: dict[str, Handler]


def meaning_of(names: Sequence[str] | None, files: ProfileFiles) -> Layers:
    """What these names mean, or with None, what is meant where no profile is named.

    A name means the handler that was registered under it by hand, or else its file. No name means
    the default handler that was registered by hand, or else the profile of `patch` or `run`, or
    else what ORTCFG_PROFILE names, or else `default`.
    """
    if names is not None:
        found = {name: _handler_of(name, files) for name in names}
        return Layers(list(names), {name: each for name, each in found.items() if each is not None})
    if (handler := _by_hand(None)) is not None:
        return Layers([DEFAULT], {DEFAULT: handler})
    variable(RUN_VARIABLE)  # The answer depends on it, even where it is unset.
    if outer := imposed():
        expire()
        name, entries = outer.name or DEFAULT, list(Resolved.of(outer).settings.entries.values())
        return Layers([name], {name: lambda options: options._update(entries)})
    layers = meaning_of(_names_in_variable() or [DEFAULT], files)
    for name in layers.names:
        if name not in layers.handlers and not files.find(name):
            raise ProfileNotFoundError(
                f"{PROFILE_VARIABLE}: Configuration not found for '{name}'. {files.hint(name)}"
            )
    return layers


def _handler_of(name: str, files: ProfileFiles) -> Handler | None:
    if (handler := _by_hand(name)) is not None:
        return handler
    if files.find(name) or name in _running.get():
        return None
    return handlers.find(name)  # Its file has gone since `register_profiles` read it.


def _by_hand(name: str | None) -> Handler | None:
    handler = handlers.by_hand(name)
    if handler is None or name in _running.get():
        return None

    def run(options: SessionOptions) -> None:
        token = _running.set(_running.get() | {name})
        try:
            handler(options)
        finally:
            _running.reset(token)

    return run


def _names_in_variable() -> list[str]:
    """What ORTCFG_PROFILE names, as `a`, `a,b` or `[a,b]`."""
    written = (variable(PROFILE_VARIABLE) or "").strip().removeprefix("[").removesuffix("]")
    source = Source(f"environment variable {PROFILE_VARIABLE}")
    return [
        checked_name_or_path(name.strip(), source) for name in written.split(",") if name.strip()
    ]
