"""The ONNX Runtime that is installed here, found without loading it."""

import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from ortcfg.errors import LibraryError
from ortcfg.machine.runtime_packages import install_fault

OLDEST_RUNTIME = 20  # Runtimes are named by their minor version: 20 is ONNX Runtime 1.20.

_FILE_PATTERNS = {"win32": "onnxruntime.dll", "darwin": "libonnxruntime.*dylib"}


class RuntimeBuild(NamedTuple):
    """Enough to tell one build of the runtime from another."""

    version: str
    library_size: int

    @property
    def minor(self) -> int:
        return int(self.version.split(".")[1])


def libraries_in(package_folder: str) -> list[Path]:
    """The C libraries that the `onnxruntime` package holds. There should be one.

    A package that has overwritten another leaves that one's library behind. It is passed over, so
    that both back ends run the same build.
    """
    pattern = _FILE_PATTERNS.get(sys.platform, "libonnxruntime.so*")
    found = sorted(Path(package_folder, "capi").glob(pattern))
    if len(found) > 1 and (version := _package_version(package_folder)):
        return [path for path in found if _version_in(path.name) == version] or found
    return found


def _package_version(package_folder: str) -> str | None:
    try:
        source = Path(package_folder, "__init__.py").read_text("utf-8", "replace")
    except OSError:
        return None
    assignment = re.search(r"^__version__ = .*", source, re.MULTILINE)
    return _version_in(assignment[0]) if assignment else None


def _version_in(text: str) -> str | None:
    version = re.search(r"\d+\.\d+\.\d+", text)
    return version[0] if version else None


def find_library() -> Path:
    """The C library, found without importing `onnxruntime`: that is a second copy of it."""
    if named := os.environ.get("ORTCFG_LIBRARY"):
        if not os.path.isfile(named):
            raise LibraryError(f"ORTCFG_LIBRARY names '{named}', which is not a file.")
        return Path(named).absolute()
    package = find_spec("onnxruntime")
    folders = package and package.submodule_search_locations
    found = [path for folder in folders or () for path in libraries_in(folder)]
    if not found:
        remedy = install_fault() or (
            f"Install onnxruntime 1.{OLDEST_RUNTIME} or later, or name the library's file in "
            "ORTCFG_LIBRARY."
        )
        raise LibraryError(f"The ONNX Runtime library was not found. {remedy}")
    if len({path.resolve() for path in found if _version_in(path.name)}) > 1:
        remedy = install_fault() or (
            "Uninstall every onnxruntime package and install one, or name one file in "
            "ORTCFG_LIBRARY."
        )
        raise LibraryError(f"'{found[0].parent}' holds several versions of the library. {remedy}")
    return found[0]
