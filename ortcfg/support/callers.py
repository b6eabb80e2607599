"""Who is on the call stack."""

import sys


def calling_modules() -> frozenset[str]:
    """The name of every module on this thread's stack, and of the packages that hold them."""
    names = set()
    frame = sys._getframe().f_back
    while frame:
        # A module that was run with `python -m` has its real name only in its spec.
        spec = frame.f_globals.get("__spec__")
        for name in (frame.f_globals.get("__name__"), getattr(spec, "name", None)):
            while isinstance(name, str) and name:
                names.add(name)
                name = name.rpartition(".")[0]
        frame = frame.f_back
    return frozenset(names)


def callers_among(modules: tuple[str, ...]) -> tuple[str, ...]:
    """Those of these modules that are on the stack."""
    callers = calling_modules() if modules else ()
    return tuple(module for module in modules if module in callers)
