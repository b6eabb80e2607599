"""The pip packages that supply `onnxruntime`, and how to repair them when they clash.

`onnxruntime`, `onnxruntime-gpu` and their like install the same files, and pip lets one overwrite
another in silence. This reads their records itself, because `importlib.metadata` is slow to import.
"""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from ortcfg.support.file_changes import depend_on
from ortcfg.support.guest import ignoring

NAME_PREFIXES = ("onnxruntime", "ort_nightly")

_PLAIN = "onnxruntime"
_MAIN_FILE = "onnxruntime/__init__.py"


class RuntimePackage(NamedTuple):
    name: str
    version: str
    dist_info: Path

    @property
    def folder(self) -> Path:
        return self.dist_info.parent


class InstallFault(NamedTuple):
    description: str
    goal: str
    commands: list[str]

    def __str__(self) -> str:
        return "\n    ".join([f"{self.description} To {self.goal}, run:", *self.commands])


def install_fault() -> InstallFault | None:
    """What is wrong with the runtime packages on `sys.path`, if anything is."""
    folders = [Path(entry).absolute() for entry in sys.path if isinstance(entry, str)]
    packages = [package for folder in folders for package in _packages_in(folder)]
    if not packages:
        return None
    imported_from = next((f for f in folders if os.path.isfile(f / _MAIN_FILE)), None)
    # A folder may be on the path twice.
    in_use = sorted({p for p in packages if p.folder == (imported_from or packages[0].folder)})
    if len({package.name for package in in_use}) > 1:
        names = " and ".join(package.name for package in in_use)
        cause = f"{names} clash: they overwrite each other's files in '{in_use[0].folder}'."
        return _needs_reinstall(cause, in_use)
    if imported_from is None and not _is_importable():
        cause = (
            f"{in_use[0].name} has lost files in '{in_use[0].folder}', as happens when another "
            "runtime package is uninstalled."
        )
        return _needs_reinstall(cause, in_use)
    # The reverse does no harm, because every other build runs on the CPU too.
    hidden = next((package for package in packages if package.name != _PLAIN), None)
    if hidden and in_use and in_use[0].name == _PLAIN:
        cause = (
            f"{_PLAIN} and {hidden.name} clash: the one in '{in_use[0].folder}' hides the one "
            f"in '{hidden.folder}'."
        )
        return InstallFault(cause, f"use {hidden.name}", [_uninstall_command(in_use)])
    return None


def _is_importable() -> bool:
    """A frozen program has the package without its source. A bare folder imports, but is empty."""
    spec = find_spec("onnxruntime")
    return spec is not None and spec.origin is not None


def _packages_in(folder: Path) -> list[RuntimePackage]:
    entries = []
    with ignoring(OSError, ValueError):
        entries = os.listdir(folder)
    if any(entry.endswith(".dist-info") for entry in entries):
        depend_on([folder])  # Installing or removing a package changes the folder.
    found = []
    for entry in entries:
        if entry.startswith(NAME_PREFIXES) and entry.endswith(".dist-info"):
            # The name does not tell: onnxruntime-qnn was a runtime, and then became a plugin.
            record = _read(folder / entry / "RECORD")
            if f"\n{_MAIN_FILE},".encode() in b"\n" + record:
                name, _, version = entry.removesuffix(".dist-info").rpartition("-")
                found.append(RuntimePackage(name.replace("_", "-"), version, folder / entry))
    return found


def _read(path: Path) -> bytes:
    with ignoring(OSError):
        return path.read_bytes()
    return b""


def _needs_reinstall(cause: str, packages: list[RuntimePackage]) -> InstallFault:
    """Keep the build that someone chose. The plain one mostly arrives as a dependency."""
    kept = next((package for package in packages if package.name != _PLAIN), packages[0])
    install = _pip_command(kept, "install", "--no-deps", f"{kept.name}=={kept.version}")
    return InstallFault(cause, f"keep {kept.name}", [_uninstall_command(packages), install])


def _uninstall_command(packages: list[RuntimePackage]) -> str:
    names = sorted({package.name for package in packages})
    if _came_from_uv(packages[0]):
        return _pip_command(packages[0], "uninstall", *names)
    return _pip_command(packages[0], "uninstall", "-y", *names)


def _pip_command(package: RuntimePackage, verb: str, *arguments: str) -> str:
    """A command for this very interpreter, since a bare `pip` may belong to another."""
    # Imported late: a sound installation does not get here.
    import shlex
    import subprocess

    if _came_from_uv(package):
        words = ["uv", "pip", verb, "--python", sys.executable, *arguments]
    else:
        words = [sys.executable, "-m", "pip", verb, *arguments]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def _came_from_uv(package: RuntimePackage) -> bool:
    """An environment that uv has made has no pip."""
    return _read(package.dist_info / "INSTALLER").strip() == b"uv"
