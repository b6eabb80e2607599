"""Building an entry: draft, verify, rename. A build that cannot succeed is not repeated."""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ortcfg.cache.digests import Digest
from ortcfg.cache.drafts import new_draft
from ortcfg.cache.folder import FOLDER_MODE, CacheFolder, key_of, remove_folder
from ortcfg.cache.store import MODEL_FILE, CachedModel, Store
from ortcfg.errors import OrtError
from ortcfg.model.description import Description

# A failure may have had a passing cause that cannot be seen from here, such as lack of memory.
_RETRY_AFTER = 24 * 3600  # seconds

# How long to wait for another process's build of the same entry: a few times what one takes.
_BASE_PATIENCE = 5  # seconds
_BYTES_PER_SECOND = 25 * 10**6

_CHANGED = "it changed while it was being loaded"


class Builder(NamedTuple):
    """Both kinds of function raise `OrtError` where the runtime fails."""

    # Each saves the optimized model under a path, and describes the source. Later ones are
    # plainer, and are tried in turn.
    savers: Sequence[Callable[[Path], Description]]
    load: Callable[[Path], Description]


class NotCached(NamedTuple):
    reason: str


class Sources(NamedTuple):
    """The files that go into an entry, as they were when its key was made."""

    key: str
    size: int
    digests: list[Digest]

    def are_current(self) -> bool:
        return all(digest.is_current() for digest in self.digests)


class _Unusable(Exception):
    """The runtime saved a model, but it cannot stand in for the source."""


def build(
    cache: CacheFolder, sources: Sources, builder: Builder, model_name: str, max_size: int
) -> CachedModel | NotCached:
    """Raises `OSError` where the disk is at fault. Only the model's own faults are remembered."""
    store, failure_key = Store(cache), key_of("failure", sources.key, max_size)
    if sources.size > max_size:
        return NotCached("it is larger than cache.max_size")
    if reason := _earlier_failure(cache, failure_key):
        return NotCached(reason)
    if not os.access(cache.path, os.W_OK):
        return NotCached(
            f"'{cache.path}' is read-only, and has no entry for this model with these settings, "
            "this runtime and this CPU"
        )
    _require_free_space(cache.path, sources.size)
    with new_draft(cache, sources.key) as draft:
        draft.wait_for_earlier(cache, _BASE_PATIENCE + sources.size / _BYTES_PER_SECOND)
        if entry := store.lookup(sources.key):
            return entry
        if reason := _earlier_failure(cache, failure_key):
            return NotCached(reason)
        built = _first_usable_form(store, draft.path / "entry", builder, max_size)
        if not sources.are_current():
            return NotCached(_CHANGED)
        if isinstance(built, NotCached):
            cache.write(failure_key, {"reason": built.reason, "time": time.time()})
            return built
        store.publish(sources.key, built, model_name, max_size)
    if entry := store.lookup(sources.key):
        return entry._replace(was_built=True)
    return NotCached("its entry was removed or damaged while it was being built")


def _earlier_failure(cache: CacheFolder, key: str) -> str | None:
    failure = cache.read(key)
    if failure and time.time() - failure["time"] < _RETRY_AFTER:
        return str(failure["reason"])
    return None


def _require_free_space(folder: Path, size: int) -> None:
    import shutil  # Imported late: a warm start does not get here.

    if shutil.disk_usage(folder).free < size:
        raise OSError(f"the disk of '{folder}' has no room for it")


def _first_usable_form(
    store: Store, folder: Path, builder: Builder, max_size: int
) -> CachedModel | NotCached:
    reason = ""
    for save in builder.savers:
        remove_folder(folder)
        folder.mkdir(FOLDER_MODE)
        try:
            description = save(folder / MODEL_FILE)
            files = store.seal(folder)
            if files.size > max_size:
                raise _Unusable(f"takes {files.size} bytes, which is more than cache.max_size")
            # ORT does not notice a full disk, so load what it wrote before anyone relies on it.
            if _interface(builder.load(folder / MODEL_FILE)) != _interface(description):
                raise _Unusable("has other inputs or outputs")
            return CachedModel(folder / MODEL_FILE, description, files)
        except _Unusable as error:
            reason = f"its optimized form {error}"
        except OrtError as error:
            _raise_if_the_disk_failed(folder)
            said = str(error).replace(str(folder), "DRAFT").partition("\n")[0].rstrip(".")
            reason = f"the runtime cannot save it in a form that it loads again ({said})"
    return NotCached(reason)


def _raise_if_the_disk_failed(folder: Path) -> None:
    """Writing more meets whatever stopped the runtime: a full disk, a quota, a deleted folder."""
    for path in list(folder.iterdir()):
        with open(path, "ab") as file:
            file.write(bytes(2**16))


def _interface(description: Description) -> list[list[tuple[str, str]]]:
    groups = description.inputs, description.outputs, description.overridable_initializers
    return [[(node.name, node.type) for node in nodes] for nodes in groups]
