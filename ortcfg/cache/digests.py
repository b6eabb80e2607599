"""The hash of a group of files, remembered for as long as none of them is touched.

The guard is each file's change time. Unlike its size and modification time, no program can set
that back.
"""

import os
import stat
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_128

from ortcfg.cache.folder import CacheFolder, key_of
from ortcfg.support.kernel_files import is_in_memory

_SECOND = 10**9
_CLOCK_TICK = _SECOND // 50  # File times move in steps, and none is longer on a modern system.
_COARSE_CLOCK_TICK = 2 * _SECOND  # The step of a file system that keeps only whole seconds.
_CHUNK = 256 * 1024  # Small enough to still be in the CPU's cache when it is hashed.


class _Identity(NamedTuple):
    device: int
    inode: int
    size: int
    modified: int
    changed: int


class Digest(NamedTuple):
    value: str
    paths: Sequence[Path]
    identities: list[_Identity | None]  # None where there is no such file

    @property
    def size(self) -> int:
        return sum(identity.size for identity in self.identities if identity)

    def is_current(self) -> bool:
        """Whether the files are untouched since. One that was changed and changed back is not."""
        return list(map(_identity, self.paths)) == self.identities


def digest_of(cache: CacheFolder, paths: Sequence[Path]) -> Digest:
    """One hash of these files' contents, which notes those that are missing."""
    identities = list(map(_identity, paths))
    present = [identity for identity in identities if identity]
    if not present:
        return Digest(f"{len(paths)} missing", paths, identities)
    # One record serves the whole group, so a model in thousands of files needs only one.
    key = key_of("digest", [(file.device, file.inode) for file in present])
    state, record = key_of(identities), cache.read(key)
    if record and record["state"] == state:
        return Digest(record["value"], paths, identities)

    will_remember = cache.can_remember() and _a_write_would_show(present)
    buffer = memoryview(bytearray(_CHUNK))
    hashes = [
        identity and _hash(path, buffer, flush=will_remember)
        for path, identity in zip(paths, identities, strict=True)
    ]
    digest = Digest(key_of(hashes), paths, identities)
    if will_remember and digest.is_current():
        cache.write(key, {"state": state, "value": digest.value})
    return digest


def digest_of_bytes(content: bytes) -> Digest:
    """The same value that a file with this content gets."""
    return Digest(key_of([xxh3_128(content).hexdigest()]), [], [])


def _hash(path: Path, buffer: memoryview, flush: bool) -> str:
    hasher = xxh3_128()
    with open(path, "rb", buffering=0) as file:
        if flush:
            # A write through a mapping moves the change time only if its page was clean. This
            # cleans every page, and also keeps a power cut from leaving zeros behind a record.
            with suppress(OSError):  # A read-only file system has no fsync, and needs none.
                os.fsync(file.fileno())
        while size := file.readinto(buffer):
            hasher.update(buffer[:size])
    return hasher.hexdigest()


def _identity(path: Path) -> _Identity | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return _Identity(
        status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    )


def _a_write_would_show(files: list[_Identity]) -> bool:
    """Whether any later write will move a change time. It waits a moment if that makes it so."""
    if os.name == "nt":
        return False  # There, st_ctime is the time of creation.
    if any(map(is_in_memory, {file.device for file in files})):
        return False  # There, pages are never cleaned, so a write through a mapping never shows.
    changed = max(file.changed for file in files)
    tick = _CLOCK_TICK if changed % _SECOND else _COARSE_CLOCK_TICK
    until_next_tick = changed + tick - time.time_ns()
    if until_next_tick > _CLOCK_TICK:
        return False
    time.sleep(max(until_next_tick, 0) / _SECOND)
    return True
