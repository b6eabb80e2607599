"""Learning what is in a program's `SessionOptions`, which can be neither listed nor copied.

While a patch is in force, the calls that change each new options object are noted. They can then
be keyed for the cache, and made again on options of our own.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

from ortcfg.backends.official.package import onnxruntime
from ortcfg.backends.official.private import native_module
from ortcfg.support.identity import IdentityTable

_READING_METHODS = ("get_", "has_", "_")


class Call(NamedTuple):
    method: str
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]


_calls: IdentityTable[list[Call]] = IdentityTable()
_originals: list[tuple[Any, str, Any]] = []  # an owner, the name of its member, and that member
_was_seeded = False


def calls_made_on(options: Any) -> list[Call] | None:
    """None if the options are older than the patch."""
    calls = _calls.get(options)
    return None if calls is None else list(calls)


def was_seeded() -> bool:
    """Whether the program has called `onnxruntime.set_seed` under a patch."""
    return _was_seeded


def start() -> None:
    if _originals:
        return
    options_class = native_module().SessionOptions
    for name, member in list(vars(options_class).items()):
        if name == "__init__" or (callable(member) and not name.startswith(_READING_METHODS)):
            _replace(options_class, name, _noting(name, getattr(options_class, name)))
    _replace(onnxruntime(), "set_seed", _noting_seed(onnxruntime().set_seed))


def stop() -> None:
    while _originals:
        setattr(*_originals.pop())
    _calls.clear()  # From now on they may change unseen.


def _replace(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    _originals.append((owner, name, vars(owner)[name]))
    setattr(owner, name, wrapper)


def _noting(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def noted(options: Any, *arguments: Any, **keywords: Any) -> Any:
        result = method(options, *arguments, **keywords)
        if name == "__init__":
            _calls.put(options, [])
        elif (calls := _calls.get(options)) is not None:
            # The caller may go on to change a list that it has passed.
            kept = tuple(list(item) if isinstance(item, list) else item for item in arguments)
            calls.append(Call(name, kept, keywords))
        return result

    return noted


def _noting_seed(set_seed: Callable[..., None]) -> Callable[..., None]:
    @wraps(set_seed)
    def noted(*arguments: Any) -> None:
        global _was_seeded
        set_seed(*arguments)
        _was_seeded = True

    return noted
