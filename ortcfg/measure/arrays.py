"""Inputs from .npz files, and outputs to them. Nothing is ever pickled."""

import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ortcfg.errors import ArgumentError, FileError
from ortcfg.support.files import StrPath, atomic_write, file_errors

Feed = dict[str, Any]
InputsLike = StrPath | Mapping[str, Any] | Sequence[Mapping[str, Any]]


def read_feeds(inputs: InputsLike) -> list[Feed]:
    """One feed, several, an .npz file, or a folder of such files in the order of their names."""
    if isinstance(inputs, str | os.PathLike):
        paths = sorted(Path(inputs).glob("[!.]*.npz")) if os.path.isdir(inputs) else [Path(inputs)]
        if not paths:
            raise FileError(f"The folder '{inputs}' holds no .npz file.")
        return [_read_npz(path) for path in paths]
    feeds = [inputs] if isinstance(inputs, Mapping) else inputs
    if not (isinstance(feeds, Sequence) and feeds and all(isinstance(f, Mapping) for f in feeds)):
        raise ArgumentError("inputs is a mapping of names to arrays, a list of them, or a path.")
    return [dict(feed) for feed in feeds]


def _read_npz(path: Path) -> Feed:
    remedy = "Write it with numpy.savez(path, INPUT_NAME=array), with text as dtype=str."
    with file_errors("read the inputs", path), open(path, "rb") as file:
        if not zipfile.is_zipfile(file):
            raise FileError(f"'{path}' is not an .npz file. {remedy}")
        file.seek(0)
        try:
            return dict(np.load(file, allow_pickle=False))
        except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
            reason = "it holds pickled objects" if "pickle" in str(error) else error
            raise FileError(f"Cannot read the inputs '{path}': {reason}. {remedy}") from None


def flat_arrays(runs: list[dict[str, Any]]) -> dict[str, np.ndarray]:
    """The outputs of one run by their names, or of several as `0/NAME`, `1/NAME` and so on."""
    return dict(
        pair
        for index, outputs in enumerate(runs)
        for name, value in outputs.items()
        for pair in _arrays(f"{index}/{name}" if len(runs) > 1 else name, value)
    )


def _arrays(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, np.ndarray):
        yield name, value.astype(str) if value.dtype == object else value
    elif isinstance(value, dict):
        yield f"{name}/keys", np.array(list(value))
        yield f"{name}/values", np.array(list(value.values()))
    elif value and all(isinstance(row, dict) and list(row) == list(value[0]) for row in value):
        yield f"{name}/keys", np.array(list(value[0]))  # a classifier's probabilities
        yield f"{name}/values", np.array([list(row.values()) for row in value])
    else:
        for index, item in enumerate(value or ()):
            yield from _arrays(f"{name}/{index}", item)


def write_arrays(path: StrPath, arrays: Mapping[str, np.ndarray], overwrite: bool) -> None:
    # numpy.savez takes names as keywords, so it cannot write an output called "file".
    with atomic_write(path, overwrite) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
