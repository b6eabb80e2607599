"""Reading and writing users' files."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ortcfg.errors import ExistingFileError, FileError, MissingFileError

StrPath = str | os.PathLike[str]


@contextmanager
def file_errors(action: str, path: StrPath) -> Iterator[None]:
    """Turn an OSError into ours, saying what was being done: "read the model"."""
    try:
        yield
    except FileError:
        raise
    except OSError as error:
        kind = MissingFileError if isinstance(error, FileNotFoundError) else FileError
        raise kind(f"Cannot {action} '{path}': {error.strerror or error}.") from error


def read_text(path: StrPath, limit: int) -> str:
    """A UTF-8 file of at most `limit` bytes, with any line ends and an optional byte-order mark."""
    with file_errors("read", path), open(path, "rb") as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise FileError(f"'{path}' is larger than the limit of {limit // 1024} KiB.")
    try:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise FileError(f"'{path}' is not UTF-8 text (line {line}). Save it as UTF-8.") from None


def is_same_file(first: StrPath, second: StrPath) -> bool:
    try:
        return os.path.samefile(first, second)
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)


def require_writable(path: StrPath, overwrite: bool) -> None:
    if os.path.isdir(path):
        raise FileError(f"Cannot write '{path}': it is a folder.")
    if os.path.lexists(path) and not overwrite:
        raise ExistingFileError(f"'{path}' exists. Pass overwrite=true to replace it.")


def probe_folder(path: StrPath) -> None:
    """Raise now if this file could not be created later. Only trying tells."""
    nearest = next(folder for folder in Path(os.path.realpath(path)).parents if folder.exists())
    with file_errors("write", path):
        draft = _draft_in(nearest)
        draft.touch(exist_ok=False)
        draft.unlink()


def _draft_in(folder: Path) -> Path:
    return folder / f".ortcfg-{os.urandom(8).hex()}.partial"


@contextmanager
def atomic_write(path: StrPath, overwrite: bool) -> Iterator[BinaryIO]:
    """A file that appears whole, or not at all."""
    require_writable(path, overwrite)
    target = Path(os.path.realpath(path))
    draft = _draft_in(target.parent)
    with file_errors("write", path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(draft, "xb") as file:
                yield file
            require_writable(path, overwrite)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def write_text(path: StrPath, text: str, overwrite: bool) -> None:
    with atomic_write(path, overwrite) as file:
        file.write(text.encode("utf-8", "backslashreplace"))
