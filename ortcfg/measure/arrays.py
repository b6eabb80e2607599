"""Inputs from the user's files, and comparing outputs."""

import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ortcfg.errors import ArgumentError, FileError
from ortcfg.files import StrPath, file_errors

Feed = dict[str, Any]
InputsLike = StrPath | Mapping[str, Any] | Sequence[Mapping[str, Any]]

WHOLLY_DIFFERENT = 1.0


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


def difference(outputs: Any, reference: Any) -> float:
    """The largest error in any output, relative to that output's largest value, and at most 1."""
    return max(_differences(outputs, reference), default=0.0)


def _differences(value: Any, reference: Any) -> Iterator[float]:
    if isinstance(reference, list) and isinstance(value, list) and len(value) == len(reference):
        for pair in zip(value, reference, strict=True):
            yield from _differences(*pair)
    elif isinstance(reference, dict) and isinstance(value, dict) and list(value) == list(reference):
        yield _array_difference(np.array([*value.values()]), np.array([*reference.values()]))
    elif isinstance(reference, np.ndarray) and isinstance(value, np.ndarray):
        yield _array_difference(value, reference)
    elif value is not reference:
        yield WHOLLY_DIFFERENT


def _array_difference(value: np.ndarray, reference: np.ndarray) -> float:
    if reference.dtype.kind != "f" or value.shape != reference.shape:
        return 0.0 if np.array_equal(value, reference) else WHOLLY_DIFFERENT
    finite = np.isfinite(reference)
    special_agree = np.array_equal(value[~finite], reference[~finite], equal_nan=True)
    if not special_agree or not np.isfinite(value[finite]).all():
        return WHOLLY_DIFFERENT
    error = float(np.abs(value[finite].astype(float) - reference[finite]).max(initial=0))
    scale = float(np.abs(reference[finite]).max(initial=0))
    return error / max(scale, error) if error else 0.0
