"""Inputs from .npz and .npy files, and outputs to .npz files. Nothing is ever pickled."""

import os
import warnings
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from ortcfg.errors import ArgumentError, FileError
from ortcfg.measure.inputs.recorded import recorded_inputs, recording_at
from ortcfg.model.source import Model
from ortcfg.support.files import StrPath, atomic_write, file_errors

Feed = dict[str, Any]  # the inputs of one call, by name
InputsLike = StrPath | Mapping[str, Any] | Sequence[Mapping[str, Any]]


UNNAMED = "arr_0"  # This is what numpy.savez calls an array that was given no name.

_HOW_TO_WRITE = "Write it with numpy.savez(path, INPUT_NAME=array), with text as dtype=str."
_HOW_TO_WRITE_ONE = "Write it with numpy.save(path, array), with text as dtype=str."
_NPY_MAGIC = np.lib.format.MAGIC_PREFIX
MAX_NPZ_BYTES = 4 * 2**30  # once unpacked


class FileFeed(Feed):
    """The inputs of one call, and the file that they came from, for errors to name."""

    def __init__(self, arrays: Feed, path: Path) -> None:
        super().__init__(arrays)
        self.path = path


def read_feeds(inputs: InputsLike, model: Model) -> list[Feed]:
    """The inputs of each call.

    Args:
        inputs: A mapping of names to arrays, a list of such mappings, an .npz or .npy file, a
            folder of such files, which are read in the order of their names, or a recording.
        model: The model that they are for.
    """
    if isinstance(inputs, str | os.PathLike):
        if folder := recording_at(Path(inputs)):
            return [FileFeed(feed, path) for path, feed in recorded_inputs(folder, model)]
        return [FileFeed(_read_file(path), path) for path in _files_at(Path(inputs))]
    feeds = [inputs] if isinstance(inputs, Mapping) else inputs
    if not (isinstance(feeds, Sequence) and feeds and all(isinstance(f, Mapping) for f in feeds)):
        raise ArgumentError("inputs is a mapping of names to arrays, a list of them, or a path.")
    return [dict(feed) for feed in feeds]


def _files_at(path: Path) -> list[Path]:
    if "\0" in str(path):
        raise ArgumentError(f"inputs: {str(path)!r} holds a NUL character. Remove it.")
    if not os.path.isdir(path):
        return [path]
    # Hidden files are left out, because macOS puts a ._NAME.npz beside each file that it copies.
    files = sorted(path.glob("[!.]*.[nN][pP][yYzZ]"))
    if not files:
        raise FileError(f"The folder '{path}' holds no .npz or .npy file.")
    return files


def _read_file(path: Path) -> Feed:
    is_one_array = path.suffix.lower() == ".npy"
    with file_errors("read the inputs", path), open(path, "rb") as file:
        try:
            if is_one_array:
                return {UNNAMED: _read_array(file, "it")}
            with zipfile.ZipFile(file) as archive:
                return _read_archive(archive)
        # zipfile, its decompressors and NumPy's header parser raise a dozen unrelated types for
        # a damaged file, and document none of them.
        except Exception as error:
            reason = str(error).rstrip(".") or type(error).__name__
            if "allow_pickle" in reason:
                reason = "it holds pickled objects"
            elif "not a zip file" in reason:
                reason = "it is not an .npz file"
            how = _HOW_TO_WRITE_ONE if is_one_array else _HOW_TO_WRITE
            raise FileError(f"Cannot read the inputs '{path}': {reason:.300}. {how}") from None


def _read_archive(archive: zipfile.ZipFile) -> Feed:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not member.filename.startswith("__MACOSX/")
    ]
    if sum(member.file_size for member in members) > MAX_NPZ_BYTES:
        raise ValueError(f"it unpacks to more than the limit of {MAX_NPZ_BYTES // 2**30} GiB")
    feed = {}
    for member in members:
        name = member.filename.removesuffix(".npy")
        if name in feed:
            raise ValueError(f"it holds '{name}' twice")
        with archive.open(member) as content:
            feed[name] = _read_array(content, f"its member '{member.filename}'")
    return feed


def _read_array(content: IO[bytes], subject: str) -> np.ndarray:
    if content.read(len(_NPY_MAGIC)) != _NPY_MAGIC:
        raise ValueError(f"{subject} is not an array")
    content.seek(0)
    # NumPy warns about headers that Python 2 wrote, and then reads them correctly.
    with warnings.catch_warnings(action="ignore"):
        array: np.ndarray = np.lib.format.read_array(content, allow_pickle=False)
    # zipfile compares the checksum only once the member has been read to its end.
    if content.read(1):
        raise ValueError(f"{subject} is damaged, or holds more than one array")
    return array


def flat_arrays(runs: list[dict[str, Any]]) -> dict[str, np.ndarray]:
    """Outputs as plain arrays, which an .npz file can hold.

    Args:
        runs: Each run's outputs by name. With several runs, the names become `0/NAME`, `1/NAME`
            and so on.
    """
    arrays: dict[str, np.ndarray] = {}
    for index, outputs in enumerate(runs):
        prefix = f"{index}/" if len(runs) > 1 else ""
        for name, value in outputs.items():
            arrays.update(_arrays_in(prefix + name, value))
    return arrays


def _arrays_in(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, np.ndarray):
        yield name, value.astype(str) if value.dtype == object else value
    elif isinstance(value, dict):
        yield f"{name}/keys", np.array(list(value))
        yield f"{name}/values", np.array(list(value.values()))
    elif not value:
        return
    elif all(isinstance(row, dict) and list(row) == list(value[0]) for row in value):
        # A classifier gives one map of probabilities for each row, all with the same keys.
        yield f"{name}/keys", np.array(list(value[0]))
        yield f"{name}/values", np.array([list(row.values()) for row in value])
    else:
        for index, item in enumerate(value):
            yield from _arrays_in(f"{name}/{index}", item)


def write_arrays(path: StrPath, arrays: Mapping[str, np.ndarray], overwrite: bool) -> None:
    """Write an .npz file.

    Args:
        path: The file.
        arrays: Its arrays, by name.
        overwrite: Whether to replace a file that exists.
    """
    # numpy.savez takes names as keywords, so it cannot write an output called "file".
    with atomic_write(path, overwrite) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
