"""The entries of optimized models: publishing, verifying, evicting and clearing them."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ortcfg.cache.digests import digest
from ortcfg.cache.folder import CacheFolder
from ortcfg.model.description import Description

MODEL_FILE = "model.onnx"
WEIGHTS_FILE = "weights.bin"

_MANIFEST = "manifest.json"
_PATIENCE = 120  # seconds to wait for another process's build


class Listing(NamedTuple):
    path: Path
    model: str
    size: int
    last_used: float


class Store:
    def __init__(self, cache: CacheFolder) -> None:
        self.cache = cache
        self._models = cache.path / "models"
        self._draft = cache.path / "draft"

    def lookup(self, key: str) -> tuple[Path, Description] | None:
        """An entry's model, if all of its files are as they were written."""
        entry = self._models / key
        try:
            manifest = json.loads((entry / _MANIFEST).read_bytes())
            files = manifest["files"].items()
            if not all(digest(self.cache, entry / name) == sha256 for name, sha256 in files):
                return None
            description = Description.from_json(manifest["description"])
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return None
        with suppress(OSError):
            os.utime(entry / _MANIFEST)
        return entry / MODEL_FILE, description

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """One process changes the store at a time. The system unlocks it if that one dies."""
        from filelock import FileLock

        with FileLock(self.cache.path / "lock", timeout=_PATIENCE):
            yield

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """An empty folder to build in, in place of what a killed process left there."""
        _remove(self._draft)
        self._draft.mkdir()
        try:
            yield self._draft
        finally:
            _remove(self._draft)

    def publish(self, key: str, model: str, description: Description, max_size: int) -> None:
        """Make the draft an entry, in one step, after making room for it."""
        if (size := _size(self._draft)) > max_size:
            raise OSError(f"its entry of {size} bytes would exceed cache.max_size")
        for path in self._draft.iterdir():
            with open(path, "rb+") as file:
                os.fsync(file.fileno())  # or a power cut could leave the right size, and zeros
        files = {path.name: digest(self.cache, path) for path in self._draft.iterdir()}
        manifest = {"model": model, "files": files, "description": description}
        (self._draft / _MANIFEST).write_text(json.dumps(manifest), "ascii")
        self.remove(key)
        self._evict(max_size - _size(self._draft))
        self._models.mkdir(exist_ok=True)
        self._draft.rename(self._models / key)

    def remove(self, key: str) -> None:
        # A session that has mapped the weights keeps them: unlinking takes only the name.
        _remove(self._models / key)

    def listings(self) -> list[Listing]:
        """The entries, the least recently used first."""
        found = []
        for entry in self.cache.own("models"):
            model, last_used = "(damaged)", 0.0
            with suppress(OSError, ValueError, LookupError, TypeError):
                model = str(json.loads((entry / _MANIFEST).read_bytes())["model"])
                last_used = (entry / _MANIFEST).stat().st_mtime
            with suppress(OSError):
                found.append(Listing(entry, model, _size(entry), last_used))
        return sorted(found, key=lambda listing: listing.last_used)

    def clear(self) -> None:
        with self.exclusive():
            _remove(self._draft)
            for entry in self.cache.own("models"):
                self.remove(entry.name)
            for record in self.cache.records():
                record.unlink(missing_ok=True)

    def _evict(self, room: int) -> None:
        listings = self.listings()
        total = sum(listing.size for listing in listings)
        for listing in listings:
            if total > room:
                self.remove(listing.path.name)
                total -= listing.size


def _remove(folder: Path) -> None:
    import shutil  # a warm start does not get here

    shutil.rmtree(folder, ignore_errors=True)


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.iterdir())
