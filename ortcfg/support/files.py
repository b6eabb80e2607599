"""Reading and writing users' files."""

import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ortcfg.errors import ExistingFileError, FileError, MissingFileError
from ortcfg.support.guest import ignoring, raise_if_the_programs

StrPath = str | os.PathLike[str]

_STANDARD_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}


@contextmanager
def file_errors(action: str, path: StrPath) -> Iterator[None]:
    """Turn an OSError into a FileError.

    Args:
        action: What is being done, such as "read the model".
        path: The file that it is done to.
    """
    try:
        yield
    except FileError:
        raise
    except OSError as error:
        raise_if_the_programs(error)
        kind = MissingFileError if isinstance(error, FileNotFoundError) else FileError
        raise kind(f"Cannot {action} '{path}': {error.strerror or error}.") from error


def read_text(path: StrPath, limit: int) -> str:
    """Read a UTF-8 file, with any line ends and an optional byte-order mark.

    Args:
        path: The file.
        limit: The most bytes that it may have.
    """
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
    """Whether two paths lead to one file, which need not exist yet."""
    with ignoring(OSError):
        return os.path.samefile(first, second)
    return os.path.realpath(first) == os.path.realpath(second)


def is_readable_by_all(path: StrPath) -> bool:
    """Whether any user can read the file, if there is one. Each folder above it has a say."""
    real = Path(os.path.realpath(path))
    with ignoring(FileNotFoundError):
        folders = [folder.stat().st_mode & stat.S_IXOTH for folder in real.parents]
        return all([real.stat().st_mode & stat.S_IROTH, *folders])
    return True


def is_stream(path: StrPath) -> bool:
    """Whether the path is a device, a pipe or an open descriptor, which is never replaced."""
    if _descriptor_named_by(path) is not None:
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def require_writable(path: StrPath, overwrite: bool) -> None:
    """Raise if writing to the path would destroy something that nobody gave up.

    Args:
        path: Where the output is to go.
        overwrite: Whether a file that exists may be replaced.
    """
    if os.path.isdir(path):
        raise FileError(f"Cannot write '{path}': it is a folder.")
    if is_stream(path) and not Path(path).is_block_device():
        return  # Unlike a disk, a pipe or a terminal has no content to lose.
    if os.path.lexists(path) and not overwrite:
        raise ExistingFileError(f"'{path}' exists. Pass overwrite=true to replace it.")


def probe_folder(path: StrPath) -> None:
    """Raise now if this file could not be created later, by creating one in its folder."""
    if is_stream(path):
        return
    nearest = next(filter(os.path.exists, Path(os.path.realpath(path)).parents))
    draft = draft_in(nearest)
    with file_errors("write", path):
        try:
            draft.touch(exist_ok=False)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: StrPath, overwrite: bool) -> Iterator[BinaryIO]:
    """Give a file whose content appears at the path whole, or not at all.

    Args:
        path: A file, whose folders are made as needed, or a device or pipe.
        overwrite: Whether a file that exists may be replaced. It keeps its permissions.
    """
    require_writable(path, overwrite)
    writing = _write_to_stream(path) if is_stream(path) else _write_and_rename(path, overwrite)
    with file_errors("write", path), writing as file:
        yield file


@contextmanager
def replacing(path: StrPath, mode: int) -> Iterator[BinaryIO]:
    """Give a new file with this mode, which takes the path's place in one step if all goes well."""
    draft = draft_in(Path(path).parent)
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: StrPath, text: str, overwrite: bool) -> None:
    """Write text as UTF-8. `path` and `overwrite` are those of `atomic_write`."""
    with atomic_write(path, overwrite) as file:
        file.write(text.encode("utf-8", "backslashreplace"))


@contextmanager
def _write_to_stream(path: StrPath) -> Iterator[BinaryIO]:
    content = io.BytesIO()  # Writers such as zipfile seek, which a stream cannot do.
    yield content
    # Opening /dev/stdout anew would empty a file that the shell has opened for appending.
    descriptor = _descriptor_named_by(path)
    with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
        stream.write(content.getvalue())


@contextmanager
def _write_and_rename(path: StrPath, overwrite: bool) -> Iterator[BinaryIO]:
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    replaced = target.stat() if target.exists() else None
    # The file that is replaced may be private, so its successor starts out private.
    with replacing(target, 0o600 if replaced else 0o666) as file:
        yield file
        if replaced:
            copy_permissions(replaced, Path(file.name))
        require_writable(path, overwrite)  # Someone may have made the file in the meantime.


def copy_permissions(original: os.stat_result, draft: Path) -> None:
    # Only root may give a file away, and some file systems have neither owners nor modes.
    if hasattr(os, "chown"):
        with ignoring(OSError):
            os.chown(draft, -1, original.st_gid)
            os.chown(draft, original.st_uid, -1)
    with ignoring(OSError):
        draft.chmod(stat.S_IMODE(original.st_mode))


def _descriptor_named_by(path: StrPath) -> int | None:
    name = os.path.abspath(path)
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/([0-9]{1,9})", name)
    return int(numbered[1]) if numbered else _STANDARD_STREAMS.get(name)


def draft_in(folder: Path) -> Path:
    return folder / f".ortcfg-{os.urandom(8).hex()}.partial"
