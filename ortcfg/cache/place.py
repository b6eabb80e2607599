"""Where the cache lies, and whether what lies there can be trusted."""

import os
import sys

from ortcfg.support.guest import ignoring

FOLDER_VARIABLE = "ORTCFG_CACHE_DIR"


def cache_folder(named: str | None = None) -> str:
    """The cache is a folder of our own inside the named one, which may hold other things."""
    named = named or os.environ.get(FOLDER_VARIABLE) or f"{_user_cache()}/ortcfg"
    return os.path.abspath(os.path.join(os.path.expanduser(named), "ortcfg-cache"))


def read_trusted(path: str | os.PathLike[str], folder: str | os.PathLike[str]) -> bytes | None:
    """The content of a file in the cache's folder, unless another user can have written it."""
    with ignoring(OSError, ValueError), open(path, "rb", buffering=0) as file:
        if is_trusted(os.fstat(file.fileno())) and is_trusted(os.stat(folder)):
            return file.read()
    return None


def is_trusted(status: os.stat_result) -> bool:
    """Whether only root or this user can have written the file or folder."""
    if sys.platform == "win32":
        return True  # The user's own application data is private there.
    return status.st_uid in (0, os.geteuid()) and not status.st_mode & 0o022


def _user_cache() -> str:
    # Importing platformdirs would make a whole start about 7% slower.
    if sys.platform == "win32":
        return os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    if sys.platform == "darwin":
        return "~/Library/Caches"
    return os.environ.get("XDG_CACHE_HOME") or "~/.cache"
