"""Learning what is in a program's `SessionOptions`, which can be neither listed nor copied.

While a patch is in force, the calls that change each new options object are noted. They can then
be keyed for the cache, and made again on options of our own.
"""

import weakref
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

from ortcfg.official.private import native_module

_READING_METHODS = ("get_", "has_", "_")


class Call(NamedTuple):
    method: str
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]


_calls: "weakref.WeakKeyDictionary[Any, list[Call]]" = weakref.WeakKeyDictionary()
_originals: dict[str, Any] = {}


def calls_made_on(options: Any) -> list[Call] | None:
    """None if the options are older than the patch."""
    calls = _calls.get(options)
    return None if calls is None else list(calls)


def start() -> None:
    if _originals:
        return
    options_class = native_module().SessionOptions
    for name, member in list(vars(options_class).items()):
        if name == "__init__" or (callable(member) and not name.startswith(_READING_METHODS)):
            _originals[name] = member
            setattr(options_class, name, _noting(name, getattr(options_class, name)))


def stop() -> None:
    while _originals:
        setattr(native_module().SessionOptions, *_originals.popitem())
    _calls.clear()  # From now on they may change unseen.


def _noting(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def noted(options: Any, *arguments: Any, **keywords: Any) -> Any:
        result = method(options, *arguments, **keywords)
        if name == "__init__":
            _calls[options] = []
        elif options in _calls:
            # The caller may go on to change a list that it has passed.
            kept = tuple(list(item) if isinstance(item, list) else item for item in arguments)
            _calls[options].append(Call(name, kept, keywords))
        return result

    return noted
