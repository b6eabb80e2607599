"""What code needs that runs inside somebody else's program.

A signal handler of the program can raise at any line of ours, and a file of the program can have
the name of a standard module. This module imports only what every interpreter has loaded.
"""

import _signal  # type: ignore[import-not-found]
import os
import sys
from _frozen_importlib_external import PathFinder
from _thread import get_ident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import FrameType, ModuleType

# The packages whose errors can be ours, beside the standard library.
_OUR_LIBRARIES = (
    "hydra numpy omegaconf onnxruntime ortcfg psutil xxhash yaml cffi _cffi_backend ffi".split()
)


def is_the_programs(error: BaseException) -> bool:
    """Whether a signal handler or another thread of the program raised this, and not our code."""
    package = str(type(error).__module__).partition(".")[0]
    if package not in sys.stdlib_module_names and package not in _OUR_LIBRARIES:
        return True
    # The first frame is the one that has caught the error. Asking for its variables would tie them
    # into a cycle with the error, and so keep the program's objects alive.
    traceback = error.__traceback__ and error.__traceback__.tb_next
    while traceback:
        if _is_signal_handler(traceback.tb_frame):
            return True
        traceback = traceback.tb_next
    return False


def raise_if_the_programs(error: BaseException) -> None:
    """The first line of an `except` block that must take only our own errors."""
    if is_the_programs(error):
        raise error


def _is_signal_handler(frame: "FrameType") -> bool:
    for number in _signal.valid_signals():
        if getattr(_signal.getsignal(number), "__code__", None) is frame.f_code:
            return True
    # A handler may be any callable, or may have removed itself. It is then known by its last
    # argument, which is the frame that it interrupted.
    for value in frame.f_locals.values():
        last = value[-1] if type(value) is tuple and value else value
        if last is not None and last is frame.f_back:
            return True
    return False


class ignoring:
    """`contextlib.suppress`, for our own errors only."""

    def __init__(self, *kinds: type[BaseException]) -> None:
        self._kinds = kinds

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        return isinstance(error, self._kinds) and not is_the_programs(error)


def find_spec(name: str) -> "ModuleSpec | None":
    """What `importlib.util.find_spec` does for a package, without the time to import that."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    for finder in list(sys.meta_path):
        if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, None)):
            return spec
    return None


class own_imports:
    """Imports in this block pass over the program's files, and leave their names to the program.

    Keep the block short: meanwhile, other threads find our modules under the names that clash.
    """

    def __enter__(self) -> None:
        self._thread = get_ident()
        self._clashes = _clashing_names()
        if self._clashes:
            self._theirs = _take_modules(self._clashes)
            sys.modules.update(_hidden_modules)
            sys.meta_path.insert(0, self)

    def __exit__(self, *exception: object) -> None:
        if self._clashes:
            sys.meta_path.remove(self)
            _hidden_modules.update(_take_modules(self._clashes))
            sys.modules.update(self._theirs)

    def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
        if name not in self._clashes or get_ident() != self._thread:
            return None
        return PathFinder.find_spec(name, sys.path[len(_program_folders()) :])


# The standard modules that we have imported under names which the program has for its own.
_hidden_modules: "dict[str, ModuleType]" = {}


def _program_folders() -> list[str]:
    """The folders that Python searches before the standard library."""
    standard = os.path.dirname(getattr(os, "__file__", ""))
    return sys.path[: sys.path.index(standard)] if standard in sys.path else []


def _clashing_names() -> set[str]:
    clashes = set()
    for folder in _program_folders():
        files = []
        with ignoring(OSError, TypeError, ValueError):
            files = os.listdir(folder or ".")
        for file in files:
            name = file.partition(".")[0]
            # Our libraries are packages, which may well be installed in such a folder.
            is_needed = name in sys.stdlib_module_names or (
                name in _OUR_LIBRARIES and file.endswith(".py")
            )
            if is_needed and _would_import_from(folder, name):
                clashes.add(name)
    return clashes


def _would_import_from(folder: str, name: str) -> bool:
    spec = PathFinder.find_spec(name, [folder])
    if spec is None or spec.origin is None or name in sys.builtin_module_names:
        return False
    loaded = sys.modules.get(name)
    return loaded is None or getattr(loaded, "__file__", None) == spec.origin


def _take_modules(names: set[str]) -> "dict[str, ModuleType]":
    """Remove these modules and their submodules from `sys.modules`, and return them."""
    taken = [name for name in list(sys.modules) if name.partition(".")[0] in names]
    return {name: sys.modules.pop(name) for name in taken}


def print_line(message: str) -> None:
    """Write to standard error if that can be done, and never disturb the program.

    `sys.stderr` may be the program's own object. It also keeps text that it could not write, and
    then changes the exit status.
    """
    if sys.__stderr__ is None:
        return  # It was closed at the start, so its number may now be that of another file.
    line = f"ortcfg: {message}\n".encode("utf-8", "backslashreplace")
    if not hasattr(_signal, "sigtimedwait"):
        with ignoring(OSError):
            os.write(2, line)
        return
    # A pipe without a reader sends SIGPIPE, which the program may have made deadly again.
    blocked = _signal.pthread_sigmask(_signal.SIG_BLOCK, [_signal.SIGPIPE])
    try:
        os.write(2, line)
    except OSError as error:
        raise_if_the_programs(error)
        if isinstance(error, BrokenPipeError):
            _signal.sigtimedwait([_signal.SIGPIPE], 0)
    finally:
        _signal.pthread_sigmask(_signal.SIG_SETMASK, blocked)
