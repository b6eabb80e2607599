"""The cache's folder, and the small sealed records in it."""

import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_128_hexdigest

from ortcfg.version import __version__

MAX_RECORDS = 2000

# Only the owner may write, whatever the umask allows. The top folder decides who may read.
FOLDER_MODE, FILE_MODE = 0o755, 0o644


def key_of(*parts: Any) -> str:
    """A name that changes with any of the parts, and with ortcfg's version."""
    return xxh3_128_hexdigest(json.dumps([__version__, *parts]).encode())


def is_trusted(status: os.stat_result) -> bool:
    """Whether only root or this user can have written the file or folder."""
    if sys.platform == "win32":
        return True  # The user's own application data is private there.
    return status.st_uid in (0, os.geteuid()) and not status.st_mode & 0o022


def read_sealed(path: Path, key: str) -> Any:
    """What `write_sealed` kept under this key, or None if it is missing, damaged or foreign."""
    with suppress(OSError, ValueError, TypeError, RecursionError), open(path, "rb", 0) as file:
        seal, content = json.loads(file.read())
        if seal == key_of(key, content) and is_trusted(os.fstat(file.fileno())):
            return content
    return None


def write_sealed(path: Path, key: str, content: Any) -> None:
    """Write JSON data in one step, with a checksum that also covers the key it belongs to."""
    partial = path.with_name(f"{path.name}-{os.urandom(8).hex()}")
    try:
        partial.touch(FILE_MODE)
        partial.write_text(json.dumps([key_of(key, content), content]), "ascii")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _user_cache() -> str:
    # Importing platformdirs would make a whole start about 7% slower.
    if sys.platform == "win32":
        return os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    if sys.platform == "darwin":
        return "~/Library/Caches"
    return os.environ.get("XDG_CACHE_HOME") or "~/.cache"


class CacheFolder(NamedTuple):
    path: Path

    @classmethod
    def at(cls, folder: str | None = None) -> "CacheFolder":
        folder = folder or os.environ.get("ORTCFG_CACHE_DIR") or f"{_user_cache()}/ortcfg"
        # The cache is a folder of our own inside it, because the user's may hold other things.
        return cls(Path(os.path.expanduser(folder), "ortcfg-cache").absolute())

    def open(self) -> "CacheFolder":
        """Make sure that the folder exists, and that no other user can put a model into it."""
        if not self.path.is_dir():
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.mkdir(mode=0o700, exist_ok=True)
        if not is_trusted(self.path.stat()):
            raise PermissionError(
                f"another user can write to '{self.path}'. Only root or this user may own it, "
                "and 'chmod -R go-w' closes it to the others"
            )
        return self

    def subfolder(self, name: str) -> Path:
        """A subfolder that is about to be written to."""
        (self.path / name).mkdir(FOLDER_MODE, exist_ok=True)
        return self.path / name

    def can_remember(self) -> bool:
        with suppress(OSError):
            return os.access(self.subfolder("records"), os.W_OK | os.X_OK)
        return False

    def read(self, key: str) -> Any:
        """A record, or None if it is missing or damaged."""
        return read_sealed(self.path / "records" / key, key)

    def write(self, key: str, record: Any) -> None:
        """Keep a record if that is possible. Without it, the work is only done again."""
        with suppress(OSError):
            write_sealed(self.subfolder("records") / key, key, record)
            if len(records := self.own("records")) > MAX_RECORDS:
                for old in sorted(records, key=os.path.getmtime)[: MAX_RECORDS // 2]:
                    old.unlink()

    def own(self, subfolder: str) -> list[Path]:
        """What ortcfg has put in a subfolder. All of its names start with a key."""
        paths = (self.path / subfolder).glob("*")
        return [path for path in paths if re.fullmatch("[0-9a-f]{32}(-[0-9a-f]+)*", path.name)]


def remove_folder(folder: Path) -> None:
    """A session that has mapped a file in it keeps that file: unlinking takes only the name."""
    import shutil  # Imported late: a warm start does not get here.

    shutil.rmtree(folder, ignore_errors=True)
