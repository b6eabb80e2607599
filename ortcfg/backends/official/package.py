"""The `onnxruntime` package. It holds a second copy of the runtime, which shares nothing with
the one that `Session` loads."""

import os
import sys
from functools import cache
from importlib import import_module
from typing import Any

from ortcfg.backends.install_check import warn_of_install_fault
from ortcfg.errors import LibraryError
from ortcfg.machine import telemetry
from ortcfg.machine.facts import TELEMETRY_SWITCH, RuntimeBuild
from ortcfg.machine.installed import libraries_in


def prepare_import(wants_telemetry: bool = False) -> None:
    """Telemetry starts with the import, and only a variable that is set by then stops it."""
    if not wants_telemetry and TELEMETRY_SWITCH not in os.environ:
        telemetry.switch_off()


def onnxruntime() -> Any:
    warn_of_install_fault()  # A damaged package may fail before any session opens.
    if "onnxruntime" not in sys.modules:
        prepare_import()
    try:
        return import_module("onnxruntime")
    except ImportError as error:
        raise LibraryError(f"The onnxruntime package cannot be imported: {error}") from error


@cache
def runtime_build() -> RuntimeBuild:
    """It equals that of `Session` for the same wheel, so the two share the cache's entries."""
    package = onnxruntime()
    libraries = libraries_in(package.__path__[0])
    return RuntimeBuild(package.__version__, os.path.getsize(libraries[0]) if libraries else 0)
