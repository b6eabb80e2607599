"""Learning what is in a program's options, which can be neither listed nor copied.

While a patch is in force, the calls that change each options object are noted. They can then be
keyed for the cache, and made again on options of our own.
"""

import weakref
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

from ortcfg.backends.official.package import onnxruntime
from ortcfg.backends.official.private import native_module
from ortcfg.support.identity import IdentityTable
from ortcfg.support.locks import Lock

_READING_METHODS = ("get_", "has_", "_")
_CANCEL = "set_load_cancellation_flag"


class OptionsCall(NamedTuple):
    method: str
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]

    def repeat_on(self, options: Any) -> None:
        getattr(options, self.method)(*self.arguments, **self.keywords)


_calls: IdentityTable[list[OptionsCall]] = IdentityTable()
_is_cancelled: IdentityTable[bool] = IdentityTable()
_stand_ins: "IdentityTable[list[weakref.ref[Any]]]" = IdentityTable()
_changing_stand_ins = Lock()
_originals: list[tuple[Any, str, Any]] = []  # an owner, the name of its member, and that member
_may_be_seeded = True


def calls_made_on(options: Any) -> list[OptionsCall] | None:
    """None if the options are older than the patch."""
    calls = _calls.get(options)
    return None if calls is None else list(calls)


def may_be_seeded() -> bool:
    """False only if `onnxruntime.set_seed` has been watched from the import on, and not called."""
    return _may_be_seeded


def stand_in(ours: Any, theirs: Any) -> None:
    """Whatever stops the load or the run that has their options now stops the one with ours."""
    with _changing_stand_ins:
        _stand_ins.put(theirs, list(map(weakref.ref, [*_stand_ins_of(theirs), ours])))
    if is_cancelled(theirs):
        getattr(ours, _CANCEL)(True)
    if isinstance(theirs, native_module().RunOptions) and theirs.terminate:
        ours.terminate = True


def is_cancelled(options: Any) -> bool:
    return bool(_is_cancelled.get(options))


def start(is_at_import: bool = False) -> None:
    """`is_at_import` says that the program has had no chance yet to use `onnxruntime`."""
    global _may_be_seeded
    if _originals:
        return
    _may_be_seeded = not is_at_import
    native = native_module()
    for name, member in list(vars(native.SessionOptions).items()):
        if name == _CANCEL:
            _replace(native.SessionOptions, name, _cancelling(getattr(native.SessionOptions, name)))
        elif name == "__init__" or (callable(member) and not name.startswith(_READING_METHODS)):
            _replace(native.SessionOptions, name, _noting(native.SessionOptions, name))
    for name in ("add_run_config_entry", "add_active_adapter"):
        _replace(native.RunOptions, name, _noting(native.RunOptions, name))
    _replace(native.RunOptions, "terminate", _terminating(vars(native.RunOptions)["terminate"]))
    for module in (onnxruntime(), native):
        _replace(module, "set_seed", _noting_seed(module.set_seed))


def stop() -> None:
    global _may_be_seeded
    while _originals:
        setattr(*_originals.pop())
    # From now on, options may change and a seed may be set unseen.
    _calls.clear()
    _may_be_seeded = True


def _replace(owner: Any, name: str, wrapper: Any) -> None:
    _originals.append((owner, name, vars(owner)[name]))
    setattr(owner, name, wrapper)


def _stand_ins_of(options: Any) -> list[Any]:
    found = [reference() for reference in _stand_ins.get(options) or ()]
    return [each for each in found if each is not None]


def _noting(cls: type, name: str) -> Callable[..., Any]:
    method = getattr(cls, name)
    # Programs make run options for every call, so their constructor is left as quick as it is.
    begins_history = cls is native_module().RunOptions

    @wraps(method)
    def noted(options: Any, *arguments: Any, **keywords: Any) -> Any:
        result = method(options, *arguments, **keywords)
        if name == "__init__":
            _calls.put(options, [])
            return result
        if begins_history and _calls.get(options) is None:
            _calls.put(options, [])
        if (calls := _calls.get(options)) is not None:
            # The caller may go on to change a list that it has passed.
            kept = tuple(list(item) if type(item) is list else item for item in arguments)
            calls.append(OptionsCall(name, kept, keywords))
        return result

    return noted


def _cancelling(method: Callable[..., None]) -> Callable[..., None]:
    @wraps(method)
    def cancel(options: Any, *arguments: Any, **keywords: Any) -> None:
        method(options, *arguments, **keywords)
        [value] = *arguments, *keywords.values()
        _is_cancelled.put(options, bool(value))
        for ours in _stand_ins_of(options):
            method(ours, value)

    return cancel


def _terminating(original: property) -> property:
    def terminate(options: Any, value: bool) -> None:
        original.__set__(options, value)
        for ours in _stand_ins_of(options):
            original.__set__(ours, value)

    return property(original.fget, terminate, doc=original.__doc__)


def _noting_seed(set_seed: Callable[..., None]) -> Callable[..., None]:
    @wraps(set_seed)
    def noted(*arguments: Any) -> None:
        global _may_be_seeded
        set_seed(*arguments)
        _may_be_seeded = True

    return noted
