"""Beginning a recording's folder before the command, and sealing it afterwards."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ortcfg.errors import ArgumentError, ExistingFileError, FileError
from ortcfg.model.source import Model
from ortcfg.programs.recording import layout, space
from ortcfg.programs.recording.layout import Manifest, ModelFile, Setup
from ortcfg.programs.recording.reader import (
    Recording,
    checksum_of,
    journal_sizes,
    read_journals,
    read_manifest,
)
from ortcfg.settings.areas.model_files import WEIGHTS_FOLDER
from ortcfg.support.files import file_errors, write_text

_SUBFOLDERS = (layout.PROCESSES, layout.INPUTS, layout.MODELS, layout.LEDGERS)


def begin(folder: Path, manifest: Manifest, overwrite: bool) -> None:
    """Make an empty recording that only this user can read.

    Args:
        folder: A new or empty folder.
        manifest: What is known before the command starts.
        overwrite: Whether the folder may hold an earlier recording, which is then removed.
    """
    with file_errors("write the recording", folder):
        if folder.exists() and not folder.is_dir():
            raise FileError(f"'{folder}' is a file, and a recording is a folder. Name another.")
        if folder.exists() and any(folder.iterdir()):
            _remove_earlier(folder, overwrite)
        folder.mkdir(0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        write_manifest(folder, manifest)
        for name in _SUBFOLDERS:
            (folder / name).mkdir(0o700)
        for share in space.SHARES:
            (folder / layout.LEDGERS / share).touch(0o600)


def _remove_earlier(folder: Path, overwrite: bool) -> None:
    """Only a recording's own files go, because the user may have put others beside them."""
    try:
        is_recording = (
            json.loads((folder / layout.MANIFEST).read_bytes())["format"] == layout.FORMAT
        )
    except (OSError, ValueError, LookupError, TypeError):
        is_recording = False
    if not is_recording:
        raise ExistingFileError(
            f"'{folder}' holds other files than a recording. Give output= a new or empty folder."
        )
    if not overwrite:
        raise ExistingFileError(f"'{folder}' exists. Pass overwrite=true to replace it.")
    for name in _SUBFOLDERS:
        with suppress(FileNotFoundError):
            shutil.rmtree(folder / name)
    (folder / layout.SUMMARY).unlink(missing_ok=True)


def require_not_part_of(folder: Path, key: str, path: str) -> None:
    """Refuse the argument `key` if its `path` is among the own files of the recording's folder."""
    target = Path(os.path.realpath(path))
    own = [folder.resolve() / name for name in (layout.MANIFEST, layout.SUMMARY, *_SUBFOLDERS)]
    if target == folder.resolve() or any(map(target.is_relative_to, own)):
        raise ArgumentError(f"{key}={path} is part of the recording. Name another file.")


def discard(folder: Path) -> None:
    """Take back what `begin` has put in this folder, for a command that did not start."""
    with suppress(OSError):
        _remove_earlier(folder, overwrite=True)
        (folder / layout.MANIFEST).unlink()
        folder.rmdir()


def seal(folder: Path, manifest: Manifest) -> Recording:
    """The recording in this folder, with the checksums and the models' hashes in its manifest."""
    read_manifest(folder)  # This raises if the folder has been removed meanwhile.
    # A process that outlives the command finds no ledger, and so stops recording.
    shutil.rmtree(folder / layout.LEDGERS, ignore_errors=True)
    with file_errors("read the recording", folder):
        journals = {
            name: [size, checksum_of(folder / layout.PROCESSES / name, size)]
            for name, size in journal_sizes(folder).items()
        }
    recording = read_journals(folder, manifest._replace(journals=journals))
    files = list(_model_files(recording.setups))
    recording.manifest = recording.manifest._replace(model_files=files)
    return recording


def _model_files(setups: Iterable[Setup]) -> Iterator[ModelFile]:
    """Those that are still as they were when the program opened them."""
    for setup in {setup.model_key: setup for setup in setups}.values():
        if setup.path is None or not os.path.isfile(setup.path):
            continue
        with suppress(OSError):
            model = Model(Path(setup.path))
            named = model.weight_files(
                model.weight_file_names(), setup.settings.get(WEIGHTS_FOLDER)
            )
            weights = [path for path in named if os.path.isfile(path)]
            file = ModelFile(
                path=setup.path,
                size=setup.size,
                modified=setup.modified,
                sha256=model.sha256(),
                weights={str(path): Model(path).sha256() for path in weights},
                weights_size=sum(map(os.path.getsize, weights)),
            )
            status = os.stat(setup.path)
            if (status.st_size, status.st_mtime_ns) == (setup.size, setup.modified):
                yield file


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Write this manifest into this folder, whole or not at all."""
    version = {"format": layout.FORMAT, "format_version": layout.FORMAT_VERSION}
    write_json(folder / layout.MANIFEST, version | layout.as_data(manifest))


def write_json(path: Path, data: Any) -> None:
    """Write this data to a private file at this path, whole or not at all."""
    write_text(path, json.dumps(data, indent=2) + "\n", overwrite=True)
    with file_errors("write", path):
        path.chmod(0o600)
