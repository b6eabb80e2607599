"""Wrapping the official session's open method in place, and unwrapping it.

Rebinding the name `onnxruntime.InferenceSession` would miss subclasses, and every module that has
imported the class already.
"""

import sys
from functools import wraps
from typing import Any

from ortcfg.backends.official import forks, history, model_packages, private
from ortcfg.backends.official.opening import give_profile, has_profile, open_with_profile
from ortcfg.backends.official.package import runtime_build
from ortcfg.errors import LibraryError
from ortcfg.launch.startup._ortcfg_import_hook import AfterImport
from ortcfg.profiles.chosen import imposed
from ortcfg.support.guest import raise_if_the_programs
from ortcfg.support.locks import Lock
from ortcfg.support.log import warn_once
from ortcfg.version import OLDEST_RUNTIME

_changing = Lock()
_wrapper: Any = None
_history_is_kept = False
_package_methods: list[tuple[Any, str, Any]] = []  # each class, a method's name, and that method


def install() -> None:
    """Reach every official session from now on. `onnxruntime` need not be imported yet."""
    with _changing:
        if "onnxruntime" not in sys.modules:
            _on_import.remove()
            _on_import.install()
            return
    wrap()


def wrap(is_at_import: bool = False) -> None:
    """`onnxruntime` must have been imported. `is_at_import` says that this has only just ended."""
    try:
        session_class = private.session_class()
        with _changing:
            _wrap_open_method(session_class)
            history.start(is_at_import)
            if not _package_methods:
                for cls, name, wrapper in model_packages.wrappers():
                    _package_methods.append((cls, name, vars(cls)[name]))
                    setattr(cls, name, wrapper)
    except Exception as error:
        raise_if_the_programs(error)
        message = f"This onnxruntime cannot be patched, so no profile applies: {error!r}."
        choice = imposed()
        if choice and choice.strict:
            raise LibraryError(message) from error
        warn_once(message)


def keep_history() -> None:
    """Note what goes into options for the rest of the process, whether or not there is a patch."""
    global _history_is_kept
    with _changing:
        _history_is_kept = True
        history.start(is_at_import=True)


def uninstall() -> None:
    """Put everything back, unless a profile is still imposed."""
    global _wrapper
    with _changing:
        if imposed():
            return
        _on_import.remove()
        if not _history_is_kept:
            history.stop()
        while _package_methods:
            setattr(*_package_methods.pop())
        # A session that outlives its patch needs the wrapper to plan again in `set_providers`.
        # The wrapper does nothing for any other.
        if _wrapper is None or forks.any_are_alive():
            return
        session_class = private.session_class()
        if getattr(session_class, private.OPEN_METHOD) is _wrapper:  # Nobody has wrapped ours.
            setattr(session_class, private.OPEN_METHOD, _wrapper.__wrapped__)
            _wrapper = None


def _wrap_open_method(session_class: type) -> None:
    global _wrapper
    if _wrapper is not None:
        return
    if (build := runtime_build()).minor < OLDEST_RUNTIME:
        raise LibraryError(f"it is {build.version}, and ortcfg needs 1.{OLDEST_RUNTIME} or later")
    method = private.open_method(session_class)

    @wraps(method)
    def open_session(session: Any, *arguments: Any, **keywords: Any) -> None:
        given = private.OpenArguments(*arguments, **keywords)
        opens_itself = getattr(type(session), "_ortcfg_opens_itself", False)
        if not opens_itself and private.is_new(session, given):
            give_profile(session, imposed())
        if not opens_itself and has_profile(session):
            open_with_profile(session, method, given)
        else:
            method(session, *arguments, **keywords)

    setattr(session_class, private.OPEN_METHOD, open_session)
    _wrapper = open_session


_on_import = AfterImport("onnxruntime", lambda: wrap(is_at_import=True))
