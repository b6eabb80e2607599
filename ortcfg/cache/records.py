"""The store of small results: plans, composed profiles, launches and hashes.

A record holds a result and its `Dependencies`, and is used only while they all hold. One that is
missing, damaged or foreign means doing the work again, and is never an error.
"""

from __future__ import annotations

import os

from ortcfg.cache.place import read_trusted
from ortcfg.cache.sealing import name_of, seal, unseal
from ortcfg.support.dependencies import Dependencies, state_of
from ortcfg.support.guest import ignoring, own_imports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_MOST_UNWRITTEN = 1000
# Records that could not be written serve this process at least. They are kept by their paths.
_unwritten: dict[str, bytes] = {}
# Two installations of one version may hold different code, and have different shipped profiles.
INSTALLATION = __file__, (state_of(__file__) or (0, 0, 0, 0))[3] // 10**9


def remembered(folder: str, key: object, work: Callable[[], Any]) -> Any:
    """The result of the work, from its record if that still holds.

    Args:
        folder: The cache's folder.
        key: Plain data that says all that the work depends on, beside its `Dependencies`.
        work: It returns plain data other than None. A record gives named tuples as plain ones.
    """
    result = read(folder, key)
    if result is None:
        with Dependencies() as dependencies:
            result = work()
        write(folder, key, result, dependencies)
    return result


def read(folder: str, key: object) -> Any:
    """The result under this key, or None unless all that it depends on still holds."""
    path = _path_of(folder, key)
    content = _unwritten.get(path) or read_trusted(path, folder)
    if content is None:
        return None
    # The names of the variables come first and in the clear, since their values unseal the rest.
    header, _, sealed = content.partition(b"\0\0")
    names = [os.fsdecode(name) for name in header.split(b"\0") if name]
    variables = {name: os.environ.get(name) for name in names}
    record = unseal((key, variables), sealed)
    if record is None:
        return None
    dependencies = Dependencies()
    result, dependencies.answers, dependencies.until = record
    dependencies.variables = variables
    if not dependencies.still_hold():
        return None
    dependencies.pass_on()
    return result


def write(folder: str, key: object, result: object, dependencies: Dependencies) -> None:
    """Keep a result, unless something that it depends on has changed meanwhile."""
    if not dependencies.still_hold():
        return
    with own_imports():
        from ortcfg.cache.folder import CacheFolder  # Imported late: a warm start writes nothing.

    path, variables = _path_of(folder, key), dependencies.variables
    with ignoring(ValueError):  # The result is not plain data, so it is worked out each time.
        record = result, dependencies.answers, dependencies.until
        files = [
            key[1] for key, answer in dependencies.answers.items() if key[0] == "content" and answer
        ]
        header = b"\0".join(map(os.fsencode, variables))
        content = header + b"\0\0" + seal((key, variables), record)
        if len(_unwritten) >= _MOST_UNWRITTEN:
            _unwritten.clear()
        _unwritten[path] = content
        with ignoring(OSError):
            CacheFolder.of(folder).open().write_record(path, content, files)
            _unwritten.pop(path, None)


def _path_of(folder: str, key: object) -> str:
    name = name_of((INSTALLATION, key))
    return os.path.join(folder, "records", name[:2], name)
