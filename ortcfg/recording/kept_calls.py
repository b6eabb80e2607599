"""Reading the inputs and outputs that a recording has kept of some calls."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ortcfg.recording import layout
from ortcfg.recording.fields import Damaged
from ortcfg.recording.layout import Signature
from ortcfg.recording.reader import Recording, reading


def sample_files(recording: Recording) -> dict[str, list[str]]:
    """The names of this recording's files of inputs, by the key of their signature."""
    files: dict[str, list[str]] = {}
    for path in sorted((recording.folder / layout.INPUTS).glob(f"[!.]*{layout.CALL_INPUTS}")):
        if not path.name.endswith(layout.CALL_OUTPUTS):
            files.setdefault(path.name.partition("-")[0], []).append(path.name)
    return files


def whole_samples(
    recording: Recording, signatures: Mapping[str, Signature]
) -> list[tuple[str, Signature]]:
    """The files that have all the inputs of a call with one of these signatures, given by key."""
    files = sample_files(recording)
    found = ((name, each) for key, each in signatures.items() for name in files.get(key, ()))
    return [(name, each) for name, each in found if is_whole(recording.folder, name, each)]


def is_whole(folder: Path, name: str, signature: Signature) -> bool:
    """Whether this file has all the inputs of its call, and not only the small ones."""
    with _opened(folder, name) as archive:
        kept = set(archive.files)
    return all(
        f"{position}.0" in kept or (item.type, item.shape) == (layout.SEQUENCE, [0])
        for position, item in enumerate(signature.inputs)
    )


def read_sample(folder: Path, name: str, signature: Signature) -> dict[str, Any]:
    """Those inputs of one call that were kept.

    Args:
        folder: The recording's folder.
        name: One of its `sample_files`.
        signature: The signature that the file belongs to.
    """
    with _opened(folder, name) as archive:
        kept = set(archive.files)
        return {
            item.name: _read_input(archive, position, item)
            for position, item in enumerate(signature.inputs)
            if f"{position}.0" in kept or (item.type, item.shape) == (layout.SEQUENCE, [0])
        }


def has_outputs(folder: Path, name: str) -> bool:
    """Whether outputs were kept of the call whose inputs are in the file of this name."""
    return (folder / layout.INPUTS / _outputs_file(name)).is_file()


def read_outputs(folder: Path, name: str) -> dict[str, np.ndarray]:
    """Those outputs, by their names."""
    with _opened(folder, _outputs_file(name)) as archive:
        return {output: _as_given(archive[f"{output}.npy"]) for output in archive.files}


def _outputs_file(name: str) -> str:
    return name.removesuffix(layout.CALL_INPUTS) + layout.CALL_OUTPUTS


@contextmanager
def _opened(folder: Path, name: str) -> Iterator[Any]:
    with reading(folder, f"{layout.INPUTS}/{name}") as path, open(path, "rb") as file:
        try:
            with warnings.catch_warnings(action="ignore"), np.load(file) as archive:
                yield archive
        # zipfile and NumPy raise a dozen unrelated types for a damaged file.
        except Exception:
            raise Damaged("it does not hold the values that were written") from None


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
