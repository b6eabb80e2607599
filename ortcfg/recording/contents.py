"""The models and inputs of a recording, for whatever opens or runs them again."""

import os
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from ortcfg.errors import FileError, MissingFileError
from ortcfg.model.source import Model
from ortcfg.recording import layout
from ortcfg.recording.fields import Damaged
from ortcfg.recording.layout import Setup, Signature
from ortcfg.recording.libraries import libraries_of
from ortcfg.recording.reader import Recording, reading
from ortcfg.recording.stamps import stamp_of
from ortcfg.support.files import is_same_file


def model_name(setup: Setup) -> str:
    """A short name for this setup's model."""
    if setup.path is None:
        return f"(bytes {str(setup.sha256)[:8]})"
    return Path(setup.path).name


def unchanged_model(recording: Recording, setup: Setup) -> Model:
    """The model that this setup of this recording opened.

    Raises:
        FileError: It is gone, or is not the same any more.
    """
    if setup.path is None:
        model = _stored_model(recording, setup)
    elif os.path.isfile(setup.path):
        model = Model(Path(setup.path))
    else:
        raise MissingFileError(
            f"The recording's model '{setup.path}' is gone. Put it back, or record again."
        )
    if changed := _changed_files(recording, setup):
        raise FileError(
            f"'{changed[0]}' has changed since it was recorded, so the recording is of another "
            f"model. {_remedy_for_change(recording, changed[0])}"
        )
    return model


def _changed_files(recording: Recording, setup: Setup) -> list[str]:
    """Those of this setup's model and its weights."""
    if setup.files is not None:
        libraries = libraries_of(setup)
        paths = [path for path in setup.files if path not in libraries]
        return [path for path in paths if not _is_unchanged(recording, setup, path)]
    # Release 0.2 noted only the hashes at the end, or else the model's size and time.
    if file := recording.file_of(setup):
        hashes = {file.path: file.sha256, **file.weights}
        return [path for path, sha256 in hashes.items() if not _has_hash(path, sha256)]
    if setup.path is None:
        return []
    status = os.stat(setup.path)
    is_same = (status.st_size, status.st_mtime_ns) == (setup.size, setup.modified)
    return [] if is_same else [setup.path]


def _is_unchanged(recording: Recording, setup: Setup, path: str) -> bool:
    """Whether one of this setup's `files` is the one that the program loaded."""
    hashes = recording.manifest.hashes
    if hashes is None:  # `record` was killed, or is still at work.
        return stamp_of(path) == (setup.files or {})[path]
    return path in hashes and _has_hash(path, hashes[path])


def _has_hash(path: str, sha256: str) -> bool:
    return os.path.isfile(path) and Model(Path(path)).sha256() == sha256


def _remedy_for_change(recording: Recording, path: str) -> str:
    hashes = recording.manifest.hashes
    if hashes is not None and path not in hashes:
        return "That happened while the program ran. Record again, and leave the file as it is."
    return "Put the earlier file back, or record again."


def require_trusted_libraries(recording: Recording, setup: Setup, named: Collection[str]) -> None:
    """Raise a FileError unless a replay may run the code of each library of this setup.

    Args:
        recording: The recording.
        setup: One of its setups.
        named: The libraries that the command's own profiles name.
    """
    for library in libraries_of(setup):
        is_noted = os.path.isabs(library) and library in (setup.files or {})
        if is_noted and not _is_unchanged(recording, setup, library):
            raise FileError(
                f"The library '{library}' has changed since it was recorded, so it is not loaded. "
                f"{_remedy_for_change(recording, library)}"
            )
        if any(_is_same_library(library, other) for other in named):
            continue
        if not is_noted:
            doubt = "cannot be verified"
        elif _is_inside(library, recording.folder):
            doubt = "lies inside the recording"
        else:
            continue
        path = library if os.path.isabs(library) else os.path.join("FOLDER", library)
        raise FileError(
            f"The recording loads the library '{library}', which {doubt}. If you trust it, name it "
            f"in the command or its profile: custom_ops_libraries=[{path}] for operators, or under "
            "providers= for a provider's."
        )


def _is_same_library(recorded: str, named: str) -> bool:
    if os.path.isabs(recorded):
        return "\0" not in recorded and is_same_file(recorded, named)
    return recorded == os.path.basename(named)


def _is_inside(path: str, folder: Path) -> bool:
    """A link counts where it is, and where it leads."""
    places = [*Path(path).parents, *Path(os.path.realpath(path)).parents]
    return any(is_same_file(place, folder) for place in places)


def _stored_model(recording: Recording, setup: Setup) -> Model:
    with reading(recording.folder, setup.stored_file) as path:
        if not path.is_file():
            raise MissingFileError(
                f"The recording lacks the model that {setup.opened_by} gave as bytes. Record "
                f"again, with max_size={setup.size * 2 // 2**20 + 256}MiB."
            )
        model = Model(path.read_bytes())
        if model.sha256() != setup.sha256:
            raise Damaged("it has changed since it was written")
    return model


def sample_files(recording: Recording) -> dict[str, list[str]]:
    """The names of this recording's files of inputs, by the key of their signature."""
    files: dict[str, list[str]] = {}
    for path in sorted((recording.folder / layout.INPUTS).glob("[!.]*.npz")):
        files.setdefault(path.name.partition("-")[0], []).append(path.name)
    return files


def read_sample(folder: Path, name: str, signature: Signature) -> dict[str, Any]:
    """The inputs of one call.

    Args:
        folder: The recording's folder.
        name: One of its `sample_files`.
        signature: The signature that the file belongs to.
    """
    with reading(folder, f"{layout.INPUTS}/{name}") as path, open(path, "rb") as file:
        try:
            with warnings.catch_warnings(action="ignore"), np.load(file) as archive:
                return {
                    item.name: _read_input(archive, position, item)
                    for position, item in enumerate(signature.inputs)
                }
        # zipfile and NumPy raise a dozen unrelated types for a damaged file.
        except Exception:
            raise Damaged("it does not hold the inputs that were written") from None


def _read_input(archive: Any, position: int, described: layout.Input) -> Any:
    if described.type == layout.SEQUENCE:
        return [_as_given(archive[f"{position}.{index}"]) for index in range(described.shape[0])]
    array = archive[f"{position}.0"]
    if list(array.shape) != described.shape:
        raise ValueError("wrong shape")
    return _as_given(array)


def _as_given(array: np.ndarray) -> np.ndarray:
    """Text is stored at a fixed width, because objects would need pickling."""
    return array.astype(object) if array.dtype.kind == "U" else array
