"""Facts about a file's content, remembered for as long as the file is untouched."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

from ortcfg.cache.folder import CacheFolder, key_of

T = TypeVar("T")

_SECOND = 10**9


def remembered(cache: CacheFolder, path: Path, fact: str, compute: Callable[[], T]) -> T:
    """The change time is the guard: unlike size and modification time, nobody can set it back."""
    if os.name == "nt":  # where st_ctime is the time of creation
        return compute()
    before = _identity(path)
    key = key_of(fact, before[:2])
    if (record := cache.read(key)) and record["identity"] == before:
        return cast(T, record["value"])
    settled = _wait_for_the_clock(changed=before[-1])
    value = compute()
    if settled and _identity(path) == before:
        cache.write(key, {"identity": before, "value": value})
    return value


def digest(cache: CacheFolder, path: Path) -> str:
    return remembered(cache, path, "sha256", lambda: _sha256(path))


def _sha256(path: Path) -> str:
    import hashlib  # a warm start does not get here

    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _identity(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _wait_for_the_clock(changed: int) -> bool:
    """Whether another write would now get a later change time. Within one tick, it would not."""
    tick = _SECOND // 50 if changed % _SECOND else 2 * _SECOND
    remaining = changed + tick - time.time_ns()
    if 0 < remaining <= _SECOND // 50:
        time.sleep(remaining / _SECOND)
    return remaining <= _SECOND // 50
