"""Composed profiles, kept as Python keeps bytecode, so that a start need not import Hydra."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from ortcfg.cache.folder import CacheFolder, key_of
from ortcfg.errors import Source
from ortcfg.profiles.files import MAX_FILE_BYTES, ProfileFiles
from ortcfg.settings.entries import Entry
from ortcfg.support.files import read_text

if TYPE_CHECKING:
    from ortcfg.profiles.compose.composition import Composition


def _key(files: ProfileFiles, names: list[str]) -> str:
    return key_of("profile", list(map(str, files.folders)), names)


def recall(files: ProfileFiles, names: list[str]) -> list[Entry] | None:
    """The entries, if each name still means a file with the same text, in the same environment."""
    with suppress(OSError):
        record = CacheFolder.at().open().read(_key(files, names))
        if (
            record
            and all(os.environ.get(name) == was for name, was in record["environment"].items())
            and all(
                str(files.find(name)) == path and key_of(read_text(path, MAX_FILE_BYTES)) == digest
                for name, path, digest in record["files"]
            )
        ):
            return [Entry(key, value, Source(*source)) for key, value, source in record["entries"]]
    return None


def remember(files: ProfileFiles, names: list[str], composition: "Composition") -> None:
    if (environment := composition.environment) is None:
        return
    read = [
        (name, str(file.path), key_of(file.text)) for name, file in composition.documents.items()
    ]
    record = {"environment": environment, "files": read, "entries": composition.entries}
    with suppress(OSError):
        CacheFolder.at().open().write(_key(files, names), record)
