"""Inputs from .npz files, and outputs to them. Nothing is ever pickled."""

import os
import warnings
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ortcfg.errors import ArgumentError, FileError
from ortcfg.support.files import StrPath, atomic_write, file_errors

Feed = dict[str, Any]  # the inputs of one call, by name
InputsLike = StrPath | Mapping[str, Any] | Sequence[Mapping[str, Any]]


_HOW_TO_WRITE = "Write it with numpy.savez(path, INPUT_NAME=array), with text as dtype=str."
_NPY_MAGIC = np.lib.format.MAGIC_PREFIX
MAX_NPZ_BYTES = 4 * 2**30  # once unpacked


def read_feeds(inputs: InputsLike) -> list[Feed]:
    """The inputs of each call.

    Args:
        inputs: A mapping of names to arrays, a list of such mappings, an .npz file, or a folder
            of .npz files, which are read in the order of their names.
    """
    if isinstance(inputs, str | os.PathLike):
        return [_read_npz(path) for path in _npz_files(Path(inputs))]
    feeds = [inputs] if isinstance(inputs, Mapping) else inputs
    if not (isinstance(feeds, Sequence) and feeds and all(isinstance(f, Mapping) for f in feeds)):
        raise ArgumentError("inputs is a mapping of names to arrays, a list of them, or a path.")
    return [dict(feed) for feed in feeds]


def _npz_files(path: Path) -> list[Path]:
    if "\0" in str(path):
        raise ArgumentError(f"inputs: {str(path)!r} holds a NUL character. Remove it.")
    if not os.path.isdir(path):
        return [path]
    # Hidden files are left out, because macOS puts a ._NAME.npz beside each file that it copies.
    files = sorted(path.glob("[!.]*.[nN][pP][zZ]"))
    if not files:
        raise FileError(f"The folder '{path}' holds no .npz file.")
    return files


def _read_npz(path: Path) -> Feed:
    with file_errors("read the inputs", path), open(path, "rb") as file:
        try:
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
            raise FileError(
                f"Cannot read the inputs '{path}': {reason:.300}. {_HOW_TO_WRITE}"
            ) from None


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
        # NumPy warns about headers that Python 2 wrote, and then reads them correctly.
        with archive.open(member) as content, warnings.catch_warnings(action="ignore"):
            if content.read(len(_NPY_MAGIC)) != _NPY_MAGIC:
                raise ValueError(f"its member '{member.filename}' is not an array")
            content.seek(0)
            feed[name] = np.lib.format.read_array(content, allow_pickle=False)
            # zipfile compares the checksum only once the member has been read to its end.
            if content.read(1):
                raise ValueError(f"its member '{member.filename}' is damaged")
    return feed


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
