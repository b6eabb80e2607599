"""Composing through a cache, as Python does with bytecode, so that a start need not load Hydra."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ortcfg.cache.folder import CacheFolder, key_of
from ortcfg.errors import Problem, Source
from ortcfg.profiles.files import MAX_FILE_BYTES, ProfileFiles
from ortcfg.settings.catalogue import CATALOGUE, Catalogue
from ortcfg.settings.entries import Entry
from ortcfg.support.files import read_text
from ortcfg.support.forking import import_logging

if TYPE_CHECKING:
    from ortcfg.profiles.compose.composition import Composition


def composed_entries(
    files: ProfileFiles, names: Sequence[str], overrides: Sequence[Entry] = ()
) -> tuple[list[Entry], list[Problem]]:
    """The layered and resolved entries of these files, not yet checked."""
    key = key_of("profile", list(map(str, files.folders)), names, overrides)
    record = _read(key)
    if record and _is_current(record, files):
        return _entries(record["entries"]), []
    composition = compose_anew(files, names, overrides)
    if not composition.problems and composition.environment is not None:
        read = [
            (name, str(document.path), key_of(document.text))
            for name, document in composition.documents.items()
        ]
        variables = composition.environment
        _write(key, {"environment": variables, "files": read, "entries": composition.entries})
    return composition.entries, composition.problems


def compose_anew(
    files: ProfileFiles,
    names: Sequence[str],
    overrides: Sequence[Entry] = (),
    catalogue: Catalogue = CATALOGUE,
) -> "Composition":
    import_logging()  # Hydra would import it in a way that can block a waiting fork.
    from ortcfg.profiles.compose.composition import compose

    return compose(files, list(names), overrides, catalogue)


def parsed_overrides(lines: Sequence[str], catalogue: Catalogue) -> tuple[list[str], list[Entry]]:
    """The profiles that these overrides select, and the entries that they set."""
    if not lines:
        return [], []
    key = key_of("overrides", lines, list(catalogue.settings))
    if record := _read(key):
        return record["profiles"], _entries(record["entries"])
    import_logging()
    from ortcfg.profiles.compose.overrides import read_overrides

    profiles, entries = read_overrides(lines, catalogue)
    _write(key, {"profiles": profiles or [], "entries": entries})
    return profiles or [], entries


def _is_current(record: dict[str, Any], files: ProfileFiles) -> bool:
    """Whether each name still means a file with the same text, in the same environment."""
    try:
        return all(
            os.environ.get(name) == was for name, was in record["environment"].items()
        ) and all(
            str(files.find(name)) == path and key_of(read_text(path, MAX_FILE_BYTES)) == digest
            for name, path, digest in record["files"]
        )
    except OSError:
        return False


def _entries(rows: list[Any]) -> list[Entry]:
    return [Entry(key, value, Source(*source)) for key, value, source in rows]


def _read(key: str) -> Any:
    with suppress(OSError):
        return CacheFolder.at().open().read(key)
    return None


def _write(key: str, record: dict[str, Any]) -> None:
    with suppress(OSError, TypeError):  # A value that JSON cannot hold is composed each time.
        CacheFolder.at().open().write(key, record)
