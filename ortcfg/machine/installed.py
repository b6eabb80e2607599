"""The ONNX Runtime that is installed here, found without loading it."""

import os
import re
import sys

from ortcfg.errors import LibraryError
from ortcfg.support.guest import find_spec, ignoring
from ortcfg.version import OLDEST_RUNTIME

# How the name of the library's file starts and ends.
_FILE_NAMES = {"win32": ("onnxruntime.dll", ""), "darwin": ("libonnxruntime.", "dylib")}


def libraries_in(package_folder: str) -> list[str]:
    """The C libraries that the `onnxruntime` package holds. There should be one.

    A package that has overwritten another leaves that one's library behind. It is passed over, so
    that both back ends run the same build.
    """
    start, end = _FILE_NAMES.get(sys.platform, ("libonnxruntime.so", ""))
    folder, names = os.path.join(package_folder, "capi"), []
    with ignoring(OSError):
        names = [n for n in sorted(os.listdir(folder)) if n.startswith(start) and n.endswith(end)]
    if len(names) > 1 and (version := _package_version(package_folder)):
        names = [name for name in names if _version_in(name) == version] or names
    return [os.path.join(folder, name) for name in names]


def _package_version(package_folder: str) -> str | None:
    with ignoring(OSError), open(os.path.join(package_folder, "__init__.py"), "rb") as file:
        for line in file:
            if line.startswith(b"__version__ = "):
                return _version_in(os.fsdecode(line))
    return None


def _version_in(text: str) -> str | None:
    version = re.search(r"\d+\.\d+\.\d+", text)
    return version[0] if version else None


def find_library() -> str:
    """The C library, found without importing `onnxruntime`: that is a second copy of it."""
    if named := os.environ.get("ORTCFG_LIBRARY"):
        if not os.path.isfile(named):
            raise LibraryError(f"ORTCFG_LIBRARY names '{named}', which is not a file.")
        return os.path.abspath(named)
    package = find_spec("onnxruntime")
    folders = package and package.submodule_search_locations
    found = [path for folder in folders or () for path in libraries_in(folder)]
    if not found:
        remedy = _repair_or(
            f"Install onnxruntime 1.{OLDEST_RUNTIME} or later, or name the library's file in "
            "ORTCFG_LIBRARY."
        )
        raise LibraryError(f"The ONNX Runtime library was not found. {remedy}")
    if len(found) > 1:
        versioned = {os.path.realpath(p) for p in found if _version_in(os.path.basename(p))}
        if len(versioned) > 1:
            remedy = _repair_or(
                "Uninstall every onnxruntime package and install one, or name one file in "
                "ORTCFG_LIBRARY."
            )
            folder = os.path.dirname(found[0])
            raise LibraryError(f"'{folder}' holds several versions of the library. {remedy}")
    return found[0]


def _repair_or(remedy: str) -> str:
    from ortcfg.machine.runtime_packages import install_fault  # A sound installation is spared it.

    return str(install_fault() or remedy)
