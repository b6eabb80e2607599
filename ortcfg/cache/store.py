"""The entries of optimized models: verifying, publishing, evicting and clearing them."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ortcfg.cache.digests import Digest, digest_of
from ortcfg.cache.folder import FILE_MODE, CacheFolder, read_sealed, remove_folder, write_sealed
from ortcfg.model.description import Description

MODEL_FILE = "model.onnx"

_MANIFEST = "manifest.json"


class CachedModel(NamedTuple):
    path: Path
    description: Description  # of the source model
    files: Digest
    was_built: bool = False


class Listing(NamedTuple):
    path: Path
    model: str
    size: int
    last_used: float


class Store:
    def __init__(self, cache: CacheFolder) -> None:
        self.cache = cache
        self._models = cache.path / "models"

    def lookup(self, key: str) -> CachedModel | None:
        """The entry, if all of its files are as they were written."""
        entry = self._models / key
        manifest = read_sealed(entry / _MANIFEST, key)
        if manifest is None:
            return None
        try:
            files = self.digest(entry)
        except OSError:
            return None
        if files.value != manifest["digest"]:
            return None
        with suppress(OSError):
            os.utime(entry / _MANIFEST)  # Eviction reads this as the time of last use.
        description = Description.from_json(manifest["description"])
        return CachedModel(entry / MODEL_FILE, description, files)

    def digest(self, folder: Path) -> Digest:
        names = sorted(name for name in os.listdir(folder) if name != _MANIFEST)
        return digest_of(self.cache, [folder / name for name in names])

    def seal(self, folder: Path) -> Digest:
        """Close a draft's files to other writers, and hash them."""
        for file in folder.iterdir():
            file.chmod(FILE_MODE)
        return self.digest(folder)

    def publish(self, key: str, draft: CachedModel, model_name: str, max_size: int) -> None:
        """Make the draft an entry in one step, unless another process was quicker."""
        folder = draft.path.parent
        manifest = {
            "model": model_name,
            "digest": draft.files.value,
            "description": draft.description,
        }
        write_sealed(folder / _MANIFEST, key, manifest)
        if self.lookup(key):
            return
        entry = self.cache.subfolder("models") / key
        remove_folder(entry)
        if _is_held_open(entry) and not self.lookup(key):
            raise OSError(f"a running session still holds what is left of its old entry '{entry}'")
        folder.rename(entry)
        self._evict(max_size, keep=entry)

    def listings(self) -> list[Listing]:
        """The entries, the least recently used first."""
        found = []
        for entry in self.cache.own("models"):
            with suppress(OSError):  # Another process may be removing it.
                size = sum(file.stat().st_size for file in entry.iterdir())
                if manifest := read_sealed(entry / _MANIFEST, entry.name):
                    last_used = (entry / _MANIFEST).stat().st_mtime
                    found.append(Listing(entry, manifest["model"], size, last_used))
                else:
                    found.append(Listing(entry, "(damaged, or from another release)", size, 0.0))
        return sorted(found, key=lambda listing: listing.last_used)

    def clear(self) -> None:
        for folder in self.cache.own("models") + self.cache.own("drafts"):
            remove_folder(folder)
        for record in self.cache.own("records"):
            record.unlink(missing_ok=True)
        if held := [entry for entry in self.cache.own("models") if _is_held_open(entry)]:
            raise OSError(
                f"running sessions hold {len(held)} model(s) open. The rest is removed. "
                "End those programs, and clear it again"
            )

    def _evict(self, max_size: int, keep: Path) -> None:
        listings = self.listings()
        total = sum(listing.size for listing in listings)
        for listing in listings:
            if total > max_size and listing.path != keep:
                remove_folder(listing.path)
                total -= listing.size


def _is_held_open(removed: Path) -> bool:
    """Whether an entry has outlived its removal. Windows keeps a file that a session has mapped."""
    return sys.platform == "win32" and removed.exists()
