"""Writing to the cache's folder."""

import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ortcfg.cache.place import cache_folder, is_trusted
from ortcfg.support.files import is_readable_by_all, replacing

# Records lie in 256 folders, so that keeping to the bound never means listing them all.
MOST_RECORDS_IN_A_FOLDER = 128

# Only the owner may write, whatever the umask allows. The top folder decides who may read.
FOLDER_MODE, FILE_MODE = 0o755, 0o644
PRIVATE_FOLDER_MODE = 0o700


class CacheFolder(NamedTuple):
    path: Path

    @classmethod
    def at(cls, named: str | None = None) -> "CacheFolder":
        """The cache inside the folder that `cache.dir` names, or the default one."""
        return cls.of(cache_folder(named))

    @classmethod
    def of(cls, folder: str) -> "CacheFolder":
        return cls(Path(folder))

    def open(self) -> "CacheFolder":
        """Make sure that the folder exists, and that no other user can put a model into it."""
        if not self.path.is_dir():
            self.path.parent.mkdir(PRIVATE_FOLDER_MODE, parents=True, exist_ok=True)
            self.path.mkdir(PRIVATE_FOLDER_MODE, exist_ok=True)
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

    def write_record(self, path: str, content: bytes, sources: Iterable[str] = ()) -> None:
        """Write a record in one step, and remove the oldest beside it if there are too many.

        It is no more readable than the `sources`, whose content it may hold.
        """
        is_public = all(map(is_readable_by_all, sources))
        self.subfolder("records")
        name = f"records/{Path(path).parent.name}"
        self.subfolder(name)
        with replacing(path, FILE_MODE if is_public else 0o600) as file:
            file.write(content)
        if len(records := self.own(name)) > MOST_RECORDS_IN_A_FOLDER:
            for old in sorted(records, key=os.path.getmtime)[: MOST_RECORDS_IN_A_FOLDER // 4]:
                old.unlink(missing_ok=True)

    def own(self, subfolders: str) -> list[Path]:
        """What ortcfg has put in the subfolders that a glob names."""
        ours = r"[0-9a-f]{32}(-[0-9a-f]+)*|\.ortcfg-[0-9a-f]+\.partial"
        return [path for path in self.path.glob(f"{subfolders}/*") if re.fullmatch(ours, path.name)]


def remove_folder(folder: Path) -> None:
    """A session that has mapped a file in it keeps that file: unlinking takes only the name."""
    shutil.rmtree(folder, ignore_errors=True)
