"""Beginning a recording's folder before the command, and sealing it afterwards."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ortcfg.errors import ArgumentError
from ortcfg.model.source import Model
from ortcfg.recording import layout
from ortcfg.recording.capture import space
from ortcfg.recording.layout import Manifest, ModelFile, Setup
from ortcfg.recording.reader import (
    Recording,
    checksum_of,
    journal_sizes,
    read_journals,
    read_manifest,
)
from ortcfg.recording.stamps import stamp_of, weight_files
from ortcfg.support.files import file_errors, replacing


def begin(folder: Path, manifest: Manifest) -> None:
    """Make an empty recording in this empty folder, with what is known before the command."""
    with file_errors("write the recording", folder):
        write_manifest(folder, manifest)
        for name in layout.SUBFOLDERS:
            (folder / name).mkdir(0o700)
        for share in space.SHARES:
            (folder / layout.LEDGERS / share).touch(0o600)


def require_not_part_of(folder: Path, key: str, path: str) -> None:
    """Refuse the argument `key` if its `path` is among the own files of the recording's folder."""
    target = Path(os.path.realpath(path))
    names = layout.MANIFEST, layout.SUMMARY, *layout.SUBFOLDERS
    own = [folder.resolve() / name for name in names]
    if target == folder.resolve() or any(map(target.is_relative_to, own)):
        raise ArgumentError(f"{key}={path} is part of the recording. Name another file.")


def seal(folder: Path, manifest: Manifest) -> Recording:
    """The recording in this folder, with the checksums and the models' hashes in its manifest."""
    read_manifest(folder)  # This raises if the folder has been removed meanwhile.
    # A process that outlives the command finds no ledger, and so stops recording.
    with suppress(OSError):
        for share in space.SHARES:
            (folder / layout.LEDGERS / share).unlink()
        (folder / layout.LEDGERS).rmdir()
    with file_errors("read the recording", folder):
        journals = {
            name: [size, checksum_of(folder / layout.PROCESSES / name, size)]
            for name, size in journal_sizes(folder).items()
        }
    recording = read_journals(folder, manifest._replace(journals=journals))
    hashes = _hashes(recording.setups)
    files = list(_model_files(recording.setups, hashes))
    recording.manifest = recording.manifest._replace(model_files=files, hashes=hashes)
    return recording


def _hashes(setups: Iterable[Setup]) -> dict[str, str]:
    """Those of the files that are still as they were whenever the program opened them."""
    stamps: dict[str, set[str]] = {}
    for setup in setups:
        for path, stamp in (setup.files or {}).items():
            stamps.setdefault(path, set()).add(stamp)
    hashes = {}
    for path, seen in stamps.items():
        if os.path.isfile(path):
            with suppress(OSError):
                sha256 = Model(Path(path)).sha256()
                if seen == {stamp_of(path)}:  # This comes second, to cover the hashing too.
                    hashes[path] = sha256
    return hashes


def _model_files(setups: Iterable[Setup], hashes: dict[str, str]) -> Iterator[ModelFile]:
    for setup in {setup.model_key: setup for setup in setups}.values():
        if setup.path is None or setup.path not in hashes:
            continue
        with suppress(OSError):
            named = weight_files(Model(Path(setup.path)), setup)
            weights = {path: hashes[path] for path in named if path in hashes}
            yield ModelFile(
                path=setup.path,
                size=setup.size,
                modified=setup.modified,
                sha256=hashes[setup.path],
                weights=weights,
                weights_size=sum(map(os.path.getsize, weights)),
            )


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Write this manifest into this folder, whole or not at all."""
    version = {"format": layout.FORMAT, "format_version": layout.FORMAT_VERSION}
    write_json(folder / layout.MANIFEST, version | layout.as_data(manifest))


def write_json(path: Path, data: Any) -> None:
    """Write this data to a private file at this path, whole or not at all."""
    with file_errors("write", path), replacing(path, 0o600) as file:
        file.write((json.dumps(data, indent=2) + "\n").encode())
