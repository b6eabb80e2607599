"""The cache's private folder, and the small records in it."""

import json
import os
import re
import sys
from _blake2 import blake2b  # hashlib's own, without the wait for OpenSSL
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ortcfg.support.files import write_text
from ortcfg.version import __version__

MAX_RECORDS = 2000


def key_of(*parts: Any) -> str:
    """A name that changes with any of the parts, and with ortcfg's version."""
    return blake2b(json.dumps([__version__, *parts]).encode(), digest_size=16).hexdigest()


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
        # A folder of our own inside it, because the user's may hold other things.
        return cls(Path(os.path.expanduser(folder)).absolute() / "ortcfg-cache")

    def open(self) -> "CacheFolder":
        """Make sure that the folder exists, and that nobody else can put a model into it."""
        if not self.path.is_dir():
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.mkdir(mode=0o700, exist_ok=True)
        status = self.path.stat()
        if sys.platform != "win32" and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
            raise PermissionError(f"'{self.path}' is not private to this user")
        return self

    def read(self, key: str) -> Any:
        """A record, or None if it is missing or damaged."""
        with suppress(OSError, ValueError):
            seal, _, text = (self.path / "records" / key).read_text("ascii").partition("\n")
            if seal == key_of(key, text):
                return json.loads(text)
        return None

    def write(self, key: str, record: Any) -> None:
        """Keep a record if that is possible. Without it, the work is only done again."""
        with suppress(OSError):
            text = json.dumps(record)
            write_text(self.path / "records" / key, f"{key_of(key, text)}\n{text}", overwrite=True)
            if len(records := self.records()) > MAX_RECORDS:
                for old in sorted(records, key=os.path.getmtime)[: MAX_RECORDS // 2]:
                    old.unlink()

    def records(self) -> list[Path]:
        return self.own("records")

    def own(self, subfolder: str) -> list[Path]:
        """What ortcfg has put in a subfolder, told by its name."""
        paths = (self.path / subfolder).glob("*")
        return [path for path in paths if re.fullmatch("[0-9a-f]{32}", path.name)]
