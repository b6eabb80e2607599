"""Keeping inherited official sessions alive in a forked child.

Such a session runs there, on one thread. Releasing it waits for ever for the others, so the child
would hang at `del` or at exit.
"""

import weakref
from typing import Any

from ortcfg.support.locks import after_fork

_natives: "weakref.WeakSet[Any]" = weakref.WeakSet()
_our_natives: "weakref.WeakSet[Any]" = weakref.WeakSet()


def watch(native: Any, is_the_programs: bool = True) -> None:
    (_natives if is_the_programs else _our_natives).add(native)


def any_are_alive() -> bool:
    return bool(_natives)


@after_fork
def _keep_inherited_sessions() -> None:
    for native in [*_natives, *_our_natives]:
        import ctypes  # NumPy has loaded it already wherever there is a session.

        # A reference in a module would be dropped at exit. This one never is.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(native))
