"""Building an entry: draft, verify, rename. A build that cannot succeed is not repeated."""

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ortcfg.cache import records
from ortcfg.cache.digests import Digest
from ortcfg.cache.drafts import new_draft
from ortcfg.cache.entries import MODEL_FILE, CachedModel, Entries
from ortcfg.cache.folder import PRIVATE_FOLDER_MODE, CacheFolder, remove_folder
from ortcfg.model.description import Description
from ortcfg.support import dependencies
from ortcfg.support.dependencies import Dependencies

# A failure may have had a passing cause that cannot be seen from here, such as lack of memory.
_RETRY_AFTER = 24 * 3600  # seconds

# How long to wait for another process's build of the same entry: a few times what one takes.
_BASE_PATIENCE = 5  # seconds
_BYTES_PER_SECOND = 25 * 10**6

# It saves the optimized model under a path, and shows that it computes what the source does. It
# returns the description of the source and the number of mapped weights, or raises `UnusableCopy`.
Saver = Callable[[Path], tuple[Description, int]]


class UnusableCopy(Exception):
    """The runtime cannot save a model that stands in for its source. The message says why."""


class NotCached(NamedTuple):
    reason: str


class Sources(NamedTuple):
    """The files that go into an entry, as they were when its key was made."""

    key: str
    size: int
    digests: list[Digest]

    def are_current(self) -> bool:
        return all(digest.is_current() for digest in self.digests)


def build(
    cache: CacheFolder, sources: Sources, savers: Sequence[Saver], model_name: str, max_size: int
) -> CachedModel | NotCached:
    """Raises `OSError` for a cause that may pass. Only the model's own faults are remembered.

    Later savers give plainer forms, and are tried in turn.
    """
    entries, failure_key = Entries(cache), ("failure", sources.key, max_size)
    if sources.size > max_size:
        return NotCached("it is larger than cache.max_size")
    if reason := records.read(str(cache.path), failure_key):
        return NotCached(reason)
    if not os.access(cache.path, os.W_OK):
        raise OSError(
            f"'{cache.path}' is read-only, and has no entry for this model with these settings, "
            "this runtime and this CPU"
        )
    if shutil.disk_usage(cache.path).free < sources.size:
        raise OSError(f"the disk of '{cache.path}' has no room for it")
    with new_draft(cache, sources.key) as draft:
        draft.wait_for_earlier(cache, _BASE_PATIENCE + sources.size / _BYTES_PER_SECOND)
        if entry := entries.lookup(sources.key):
            return entry
        if reason := records.read(str(cache.path), failure_key):
            return NotCached(reason)
        with dependencies.unnoted():  # The draft's files are about to be renamed or removed.
            built = _first_usable_form(entries, draft.path / "entry", savers, max_size)
        if not sources.are_current():
            raise OSError("it changed while it was being loaded")
        if isinstance(built, NotCached):
            with Dependencies() as failure:
                dependencies.expire(_RETRY_AFTER)
            records.write(str(cache.path), failure_key, built.reason, failure)
            return built
        entries.publish(sources.key, built, model_name, max_size)
    if entry := entries.lookup(sources.key):
        return entry._replace(was_built=True)
    raise OSError("its entry was removed or damaged while it was being built")


def _first_usable_form(
    entries: Entries, folder: Path, savers: Sequence[Saver], max_size: int
) -> CachedModel | NotCached:
    reason = ""
    for save in savers:
        remove_folder(folder)
        folder.mkdir(PRIVATE_FOLDER_MODE)
        try:
            description, mapped_weights = save(folder / MODEL_FILE)
        except UnusableCopy as error:
            _raise_if_the_disk_failed(folder)
            reason = str(error).replace(str(folder), "DRAFT")
            continue
        files = entries.seal(folder)
        if files.size <= max_size:
            return CachedModel(folder / MODEL_FILE, description, mapped_weights, files)
        reason = f"its optimized form takes {files.size} bytes, which is more than cache.max_size"
    return NotCached(reason)


def _raise_if_the_disk_failed(folder: Path) -> None:
    """Writing more meets whatever stopped the runtime: a full disk, a quota, a deleted folder."""
    for path in list(folder.iterdir()):
        with open(path, "ab") as file:
            file.write(bytes(2**16))
