"""The entries of optimized models: finding, publishing, evicting and clearing them."""

import os
import stat
import sys
from pathlib import Path
from typing import Any, NamedTuple

from ortcfg.cache.digests import Digest, digest_of
from ortcfg.cache.folder import (
    FILE_MODE,
    FOLDER_MODE,
    PRIVATE_FOLDER_MODE,
    CacheFolder,
    remove_folder,
)
from ortcfg.cache.place import read_trusted
from ortcfg.cache.sealing import seal, unseal
from ortcfg.model.description import Description
from ortcfg.support import dependencies
from ortcfg.support.files import replacing
from ortcfg.support.guest import ignoring

MODEL_FILE = "model.onnx"

_MANIFEST = "manifest"


class CachedModel(NamedTuple):
    path: Path
    description: Description  # of the source model
    mapped_weights: int
    files: Digest
    was_built: bool = False


class Listing(NamedTuple):
    path: Path
    model: str
    size: int
    last_used: float


class Entries:
    def __init__(self, cache: CacheFolder) -> None:
        self.cache = cache
        self._models = cache.path / "models"

    def lookup(self, key: str) -> CachedModel | None:
        """The entry, if all of its files are as they were written."""
        entry = self._models / key
        manifest_state = dependencies.state_of(entry / _MANIFEST)
        if manifest := self._manifest(entry):
            with ignoring(OSError):
                files = self.digest(entry)
                if files.value == manifest["digest"]:
                    files.depend_on()
                    dependencies.note("state", entry / _MANIFEST, manifest_state)
                    description = Description.from_data(manifest["description"])
                    mapped_weights = manifest["mapped_weights"]
                    return CachedModel(entry / MODEL_FILE, description, mapped_weights, files)
        return None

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
            "mapped_weights": draft.mapped_weights,
        }
        with replacing(folder / _MANIFEST, FILE_MODE) as file:
            file.write(seal(key, manifest))
        if self.lookup(key):
            return
        entry = self.cache.subfolder("models") / key
        remove_folder(entry)
        if _is_held_open(entry) and not self.lookup(key):
            raise OSError(f"a running session still holds what is left of its old entry '{entry}'")
        folder.rename(entry)
        self._evict(max_size, keep=entry)

    def set_readers(self, key: str, is_public: bool) -> None:
        """An entry's folder is open to others only while its source is."""
        entry, mode = self._models / key, FOLDER_MODE if is_public else PRIVATE_FOLDER_MODE
        with ignoring(OSError):  # It may be another user's, or lie in a read-only cache.
            if stat.S_IMODE(entry.stat().st_mode) != mode:
                entry.chmod(mode)

    def listings(self) -> list[Listing]:
        """The entries, the least recently used first."""
        found = []
        for entry in self.cache.own("models"):
            with ignoring(OSError):  # Another process may be removing it.
                size = sum(file.stat().st_size for file in entry.iterdir())
                if manifest := self._manifest(entry):
                    # Whoever opens an entry touches its folder.
                    found.append(Listing(entry, manifest["model"], size, entry.stat().st_mtime))
                else:
                    found.append(Listing(entry, "(damaged, or from another release)", size, 0.0))
        return sorted(found, key=lambda listing: listing.last_used)

    def clear(self) -> None:
        """Remove the entries, the drafts and the records."""
        for folder in self.cache.own("models") + self.cache.own("drafts"):
            remove_folder(folder)
        for record in self.cache.own("records/**"):
            record.unlink(missing_ok=True)
        if held := [entry for entry in self.cache.own("models") if _is_held_open(entry)]:
            raise OSError(
                f"running sessions hold {len(held)} model(s) open. The rest is removed. "
                "End those programs, and clear it again"
            )

    def _manifest(self, entry: Path) -> Any:
        return unseal(entry.name, read_trusted(entry / _MANIFEST, self.cache.path) or b"")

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
