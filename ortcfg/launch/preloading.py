"""Putting the preloaded library into a command's environment. The quick launcher uses it."""

from __future__ import annotations

import os
import sys

from ortcfg.support.guest import ignoring, print_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

# native/preload/variables.c reads these.
C_RUN_VARIABLE, C_RECORD_VARIABLE = "_ORTCFG_C_RUN", "_ORTCFG_C_RECORD"
SEPARATOR = "\x1f"

FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "backends", "preload")
PLANNER = os.path.join(FOLDER, "planner.py")
# glibc's loader fills in the platform, so a 32-bit child gets an empty library of its own kind.
# musl's does not, finds no such file, and says nothing.
_FILE = "libortcfg-$PLATFORM.so"
# Without it, a program that was built with AddressSanitizer exits if anything is preloaded. The
# library says the same, for a command that sets the variable anew.
_FOR_SANITIZER = "verify_asan_link_order=0"


def why_out_of_reach() -> str | None:
    """Why this installation cannot reach programs in other languages, if it cannot."""
    if sys.platform != "linux":
        return "that needs Linux with glibc"
    if not os.path.isfile(os.path.join(FOLDER, _FILE.replace("$PLATFORM", os.uname().machine))):
        return "that needs glibc, on x86-64 or 64-bit Arm"
    return None


def add_preload(environ: dict[str, str], variable: str, fields: Iterable[object]) -> None:
    """Load the library into every process, and hand it these fields in this variable."""
    if why_out_of_reach() or not (folder := _folder_for_the_loader()):
        return
    remove_preload(environ, variable)
    environ[variable] = SEPARATOR.join(map(str, fields))
    if _FILE not in environ.get("LD_PRELOAD", ""):
        # The user's own come first: some, such as a sanitizer's, must.
        _join(environ, "LD_PRELOAD", environ.get("LD_PRELOAD"), os.path.join(folder, _FILE))
        _join(environ, "ASAN_OPTIONS", _FOR_SANITIZER, environ.get("ASAN_OPTIONS"))


def remove_preload(environ: dict[str, str], variable: str) -> None:
    """Take this variable back, and the library too unless the other variable needs it."""
    if environ.pop(variable, None) is None or environ.keys() & {C_RUN_VARIABLE, C_RECORD_VARIABLE}:
        return
    libraries = environ.get("LD_PRELOAD", "").replace(" ", ":").split(":")
    _join(environ, "LD_PRELOAD", *(path for path in libraries if not path.endswith(_FILE)))
    if environ.get("ASAN_OPTIONS", "").startswith(_FOR_SANITIZER):
        _join(environ, "ASAN_OPTIONS", environ["ASAN_OPTIONS"][len(_FOR_SANITIZER) + 1 :])


def _join(environ: dict[str, str], name: str, *parts: str | None) -> None:
    environ.pop(name, None)
    if joined := ":".join(filter(None, parts)):
        environ[name] = joined


def _folder_for_the_loader() -> str | None:
    """The loader splits its list at spaces and colons, so such a folder needs a link."""
    if not set(FOLDER) & set(" :$"):
        return FOLDER
    from ortcfg.cache.sealing import name_of

    links = f"/tmp/ortcfg-{os.geteuid()}"
    link = os.path.join(links, name_of(FOLDER))
    with ignoring(OSError):
        os.mkdir(links, 0o755)
    with ignoring(OSError):
        status = os.lstat(links)
        if status.st_uid == os.geteuid() and not status.st_mode & 0o022:
            with ignoring(FileExistsError):
                os.symlink(FOLDER, link)
            return link
    print_line(
        f"Only Python programs are reached: '{FOLDER}' has a space, a colon or a $ in it, and no "
        f"link to it can be made in '{links}'. Install ortcfg in another folder."
    )
    return None
