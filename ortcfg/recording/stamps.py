"""Noting which files a session was made from, without making the program wait for their hashes.

A stamp changes with every change to a file. One that is the same when the program has ended shows
that the hash which is taken then is that of the file which the program loaded.
"""

import os
import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from ortcfg.model.source import Model
from ortcfg.recording.layout import Setup
from ortcfg.recording.libraries import libraries_of
from ortcfg.settings.areas.model_files import WEIGHTS_FOLDER
from ortcfg.support.dependencies import state_of
from ortcfg.support.guest import ignoring

_UNKNOWN = "unknown"  # No file has this stamp.


def stamp_of(path: str) -> str | None:
    """The stamp of this file, or None if it is gone."""
    state = state_of(path)
    # The device is left out, because it may have another number after the next start.
    return " ".join(map(str, state[1:])) if state else None


def stamps_after_load(setup: Setup, source: object, load_seconds: float) -> dict[str, str]:
    """The stamps of a setup's files, just after a load of this model's path or bytes."""
    return stamps_since(time.time_ns() - int(load_seconds * 1e9), setup, source)


def stamps_since(load_began: int, setup: Setup, source: object) -> dict[str, str]:
    """The same, at any time after a load that began at this `time.time_ns()`."""
    stamps = {}
    for path in _files_of(setup, source):
        stamps[path] = _UNKNOWN
        stamp, state = stamp_of(path), state_of(path)
        # The runtime may have read the file before a change that came during the load.
        if stamp and state and not load_began < state[-1] <= time.time_ns():
            stamps[path] = stamp
    return stamps


def _files_of(setup: Setup, source: object) -> Iterator[str]:
    if setup.path:
        yield setup.path
    with ignoring(OSError):  # The model has been removed already.
        model = Model(source if isinstance(source, bytes) else Path(str(setup.path)))
        yield from weight_files(model, setup)
    yield from (path for path in libraries_of(setup) if os.path.isabs(path))


def weight_files(model: Model, setup: Setup) -> list[str]:
    """The files of external weights that this setup's model has now."""
    if model.path:
        names = _weight_names(model, stamp_of(str(model.path)))
    else:
        names = model.weight_file_names()
    paths = model.weight_files(names, setup.settings.get(WEIGHTS_FOLDER))
    return [str(path) for path in paths if os.path.isfile(path)]


@lru_cache(maxsize=256)  # This reads the whole model, which some programs open for each request.
def _weight_names(model: Model, stamp: str | None) -> list[str]:
    return model.weight_file_names()
