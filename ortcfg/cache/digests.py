"""The hash of a group of files, remembered for as long as their states vouch for it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ortcfg.cache import records
from ortcfg.cache.folder import CacheFolder
from ortcfg.cache.sealing import name_of
from ortcfg.support import dependencies
from ortcfg.support.dependencies import Dependencies, FileState, state_of
from ortcfg.support.file_changes import later_writes_will_show

try:
    from xxhash import xxh3_128 as _new_hash
except ImportError:  # `run` also reaches interpreters that have none of ortcfg's dependencies.
    from hashlib import sha1 as _new_hash  # type: ignore[assignment]

_CHUNK = 256 * 1024  # Small enough to still be in the CPU's cache when it is hashed.


class Digest(NamedTuple):
    value: str
    states: dict[str, FileState | None]  # by path, with None where there is no such file

    @property
    def size(self) -> int:
        return sum(state[2] for state in self.states.values() if state)

    def is_current(self) -> bool:
        """Whether the files are untouched since. One that was changed and changed back is not."""
        return all(state_of(path) == state for path, state in self.states.items())

    def depend_on(self) -> None:
        """Make the work that is under way depend on these files."""
        for path, state in self.states.items():
            dependencies.note("state", path, state)


def digest_of(cache: CacheFolder, paths: Sequence[Path]) -> Digest:
    """One hash of these files' contents, which notes those that are missing."""
    states = {os.fspath(path): state_of(path) for path in paths}
    if not any(states.values()):
        return Digest(f"{len(paths)} missing", states)
    # One record serves the whole group, so a model in thousands of files needs only one. Its key
    # has no path, so it outlasts the renaming of a draft.
    key = "digest", _new_hash.__name__, list(states.values())
    if value := records.read(str(cache.path), key):
        return Digest(value, states)

    is_vouched_for = later_writes_will_show(states)
    buffer = memoryview(bytearray(_CHUNK))
    hashes = [_hash(path, buffer) if os.path.isfile(path) else None for path in states]
    digest = Digest(name_of(hashes), states)
    if is_vouched_for and digest.is_current():
        records.write(str(cache.path), key, digest.value, Dependencies())
    else:
        for path in states:
            dependencies.note(dependencies.UNVOUCHED, path, None)
    return digest


def digest_of_bytes(content: bytes) -> Digest:
    """The same value that a file with this content gets."""
    dependencies.note(dependencies.MODEL_BYTES, "", None)
    return Digest(name_of([_new_hash(content).hexdigest()]), {})


def _hash(path: str, buffer: memoryview) -> str:
    hasher = _new_hash()
    with open(path, "rb", buffering=0) as file:
        while size := file.readinto(buffer):
            hasher.update(buffer[:size])
    return hasher.hexdigest()
