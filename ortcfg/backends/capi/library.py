"""Finding and loading the runtime, and calling its functions."""

import os
import sys
from collections.abc import Iterable
from typing import Any

from ortcfg.backends.capi import _run
from ortcfg.backends.capi._ffi import ffi
from ortcfg.backends.capi.table import FUNCTIONS, STATUS
from ortcfg.backends.install_check import warn_of_install_fault
from ortcfg.errors import LibraryError, OrtError
from ortcfg.machine.facts import RuntimeBuild
from ortcfg.machine.installed import find_library
from ortcfg.support.guest import ignoring, raise_if_the_programs
from ortcfg.support.locks import Once
from ortcfg.version import OLDEST_RUNTIME

Pointer = Any  # a cffi object

_FUNCTIONS = {function.name: function for function in FUNCTIONS}


class Runtime:
    """The loaded library."""

    def __init__(self, path: str) -> None:
        self.path = path
        try:
            self.exports = ffi.dlopen(os.fspath(path))
            base = self.exports.OrtGetApiBase()
        except (OSError, AttributeError) as error:
            raise_if_the_programs(error)
            raise LibraryError(f"'{path}' is not a usable ONNX Runtime library: {error}") from None
        self._size = os.path.getsize(path)
        self.version = text(base.GetVersionString())
        major, minor, *_ = [*self.version.split("."), ""]
        self.minor = int(minor) if major == "1" and minor.isdigit() else 0
        if self.minor < OLDEST_RUNTIME:
            raise LibraryError(
                f"'{path}' is ONNX Runtime {self.version}, and ortcfg needs "
                f"1.{OLDEST_RUNTIME} or a later 1.x."
            )
        # Whichever version is asked for, the runtime returns its whole array of functions.
        slots = _unwrapped(base.GetApi(OLDEST_RUNTIME))
        self.api = ffi.new("OrtcfgApi*")
        for function in FUNCTIONS:
            if function.since <= self.minor:
                ffi.cast("void**", ffi.addressof(self.api, function.name))[0] = slots[function.slot]
        self.allocator = self.get("GetAllocatorWithDefaultOptions")

    @property
    def build(self) -> RuntimeBuild:
        return RuntimeBuild(self.version, self._size)

    def check(self, status: Pointer) -> None:
        """Raise, and release, a status that is not success. The C run path passes an address."""
        if status:
            status = ffi.cast(STATUS, status)
            code, message = self.api.GetErrorCode(status), text(self.api.GetErrorMessage(status))
            self.api.ReleaseStatus(status)
            raise OrtError(code, message.strip())

    def call(self, name: str, *arguments: Any) -> Any:
        """Call a function of the table. Text is encoded as its parameter wants."""
        function = _FUNCTIONS[name]
        if function.since > self.minor:
            raise LibraryError(
                f"This needs ONNX Runtime 1.{function.since} or later, "
                f"and {self.version} is installed."
            )
        pointer = getattr(self.api, name)
        result = pointer(*map(_native, arguments, ffi.typeof(pointer).args))
        return self.check(result) if function.returns == STATUS else result

    def get(self, name: str, *arguments: Any) -> Any:
        """Call a function whose last parameter is its result."""
        result = ffi.new(ffi.typeof(getattr(self.api, name)).args[-1])
        self.call(name, *arguments, result)
        return result[0]

    def get_array(self, name: str, *arguments: Any) -> tuple[Pointer, int]:
        """Call a function whose last two parameters are an array and its length."""
        array, length = map(ffi.new, ffi.typeof(getattr(self.api, name)).args[-2:])
        self.call(name, *arguments, array, length)
        return array[0], length[0]

    def own(self, name: str, *arguments: Any) -> Pointer:
        """Like `get`, for a new object. It is released when the last reference goes."""
        pointer = self.get(name, *arguments)
        kind = ffi.typeof(pointer).item.cname.rpartition("Ort")[2].removesuffix("V2")
        return ffi.gc(pointer, getattr(self.api, f"Release{kind}"))

    def take_text(self, pointer: Pointer) -> str:
        """Text that the default allocator holds, which is then freed."""
        taken = text(pointer)
        self.call("AllocatorFree", self.allocator, pointer)
        return taken


def _unwrapped(slots: Pointer) -> Pointer:
    """Below `run` and `record`, the preloaded library has put its wrappers into the table."""
    if sys.platform == "linux":
        with ignoring(ffi.error):  # It is not loaded.
            return ffi.dlopen(None).ortcfg_unwrapped(slots)
    return slots


def _native(argument: Any, parameter: Any) -> Any:
    if not isinstance(argument, str) or parameter.item.cname == "wchar_t":  # a path on Windows
        return argument
    return argument.encode("utf-8", "surrogateescape")


def text(pointer: Pointer) -> str:
    return str(ffi.string(pointer).decode("utf-8", "surrogateescape")) if pointer else ""


def texts(items: Iterable[str]) -> list[Pointer]:
    """An argument for `const char* const*`. The list keeps its strings alive."""
    return [ffi.new("char[]", item.encode("utf-8", "surrogateescape")) for item in items]


def address(pointer: Pointer) -> int:
    return int(ffi.cast("uintptr_t", pointer))


def never_release(pointer: Pointer) -> Pointer:
    ffi.gc(pointer, None)
    return pointer


_runtime: Once[Runtime] = Once()


def runtime() -> Runtime:
    return _runtime.value or _runtime.get(_load)


def _load() -> Runtime:
    library = find_library()
    warn_of_install_fault()  # This reaches `bench` too, whose sessions open in other processes.
    loaded = Runtime(library)
    # Threads and arrays outlive the interpreter's modules, so neither the library nor the
    # table may go when those do.
    _run.keep_forever(loaded)
    return loaded
