"""The models and inputs of a recording, for whatever opens or runs them again."""

import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ortcfg.errors import FileError, MissingFileError
from ortcfg.model.source import Model
from ortcfg.programs.recording import layout
from ortcfg.programs.recording.fields import Damaged
from ortcfg.programs.recording.layout import Setup, Signature
from ortcfg.programs.recording.reader import Recording, reading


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
        return _stored_model(recording, setup)
    if not os.path.isfile(setup.path):
        raise MissingFileError(
            f"The recording's model '{setup.path}' is gone. Put it back, or record again."
        )
    file = recording.file_of(setup)
    if file:
        hashes = {file.path: file.sha256, **file.weights}
        changed = [
            path
            for path, sha256 in hashes.items()
            if not os.path.isfile(path) or Model(Path(path)).sha256() != sha256
        ]
    else:
        status = os.stat(setup.path)
        is_same = (status.st_size, status.st_mtime_ns) == (setup.size, setup.modified)
        changed = [] if is_same else [setup.path]
    if changed:
        raise FileError(
            f"'{changed[0]}' has changed since it was recorded, so the recording is of another "
            "model. Put the earlier file back, or record again."
        )
    return Model(Path(setup.path))


def _stored_model(recording: Recording, setup: Setup) -> Model:
    with reading(recording.folder, f"{layout.MODELS}/{setup.sha256}.onnx") as path:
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
        return [archive[f"{position}.{index}"] for index in range(described.shape[0])]
    array = archive[f"{position}.0"]
    if list(array.shape) != described.shape:
        raise ValueError("wrong shape")
    return array.astype(object) if described.type == "str" else array
