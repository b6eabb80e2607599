"""The folder that `output=` names: who is using it, and which of its files are ours to replace."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import Self

from ortcfg.errors import ExistingFileError, FileError
from ortcfg.recording import layout
from ortcfg.recording.capture import space
from ortcfg.recording.capture.samples import SAMPLED_CALLS
from ortcfg.recording.reader import Recording
from ortcfg.support.files import file_errors, is_same_file, replacing

_IGNORE_FILE = ".gitignore"
_IGNORE_ALL = b"# A recording of ortcfg holds real inputs and a command line.\n*\n"
_DRAFT_FOLDER = re.compile(r"\.next-[0-9a-f]{8}")
_JOURNAL = re.compile(r"\d+-[0-9a-f]{8}\.(jsonl|calls|unlisted\.json)")
_UNFINISHED_FILE = re.compile(r"\.ortcfg-[0-9a-f]{16}\.partial")
# The journals name every model and signature. This finds them in damaged ones too.
_MODEL_HASH = re.compile(rb'"(?:sha256|name)": "([0-9a-f]{64}|[0-9a-f]{16})"')
_SIGNATURE_KEY = re.compile(rb'"key": "([0-9a-f]{16})"')


class Place:
    """One `record`'s hold on its folder, for the length of a `with` block.

    A first recording is written in place, so that it opens even if `record` is killed. One that
    replaces another is written to a folder inside it, and moves up once it is complete.
    """

    def __init__(self, folder: Path, overwrite: bool) -> None:
        self._folder, self._overwrite = folder, overwrite
        self._was_there = folder.exists()
        self.draft = folder  # where the new recording is written

    @property
    def replaces(self) -> bool:
        return self.draft != self._folder

    def __enter__(self) -> Self:
        folder = self._folder
        with file_errors("write the recording", folder):
            if folder.exists() and not folder.is_dir():
                raise FileError(f"'{folder}' is a file, and a recording is a folder. Name another.")
            folder.mkdir(0o700, parents=True, exist_ok=True)
            self._lock = _Lock(folder, is_shared=False)
            try:
                self._prepare()
            except BaseException:
                self._lock.release()
                raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._lock.release()

    def _prepare(self) -> None:
        folder = self._folder
        if self._lock.is_refused:
            raise _in_use(folder, "another ortcfg record")
        if any(folder.iterdir()):
            self._require_replaceable()
            for path in folder.iterdir():  # A `record` that was killed has left its draft.
                if _DRAFT_FOLDER.fullmatch(path.name) and not path.is_symlink():
                    _remove_recording(path)
            self.draft = folder / f".next-{os.urandom(4).hex()}"
            self.draft.mkdir(0o700)
        else:
            folder.chmod(0o700)
        _hide_from_git(self.draft)

    def _require_replaceable(self) -> None:
        folder = self._folder
        if not _holds_a_recording(folder):
            raise ExistingFileError(
                f"'{folder}' holds other files than a recording. Give output= a new or empty "
                "folder."
            )
        if not self._overwrite:
            raise ExistingFileError(f"'{folder}' exists. Pass overwrite=true to replace it.")
        for path in (folder / name for name in layout.SUBFOLDERS):
            if path.is_symlink() or path.is_file():
                raise ExistingFileError(
                    f"'{path}' is not the folder that ortcfg made. Move it away, or give output= "
                    "another folder."
                )
        replays = _Lock(folder / layout.MANIFEST, is_shared=False)
        replays.release()
        if replays.is_refused:
            raise _in_use(folder, "a replay")

    def discard(self) -> None:
        """Take back the new recording."""
        with suppress(OSError):
            _remove_recording(self.draft, keeps_folder=self._was_there and not self.replaces)

    def publish(self, recording: Recording) -> None:
        """Put this recording, which is the sealed draft, in the place of the earlier one."""
        if not self.replaces:
            return
        folder = self._folder
        replays = _Lock(folder / layout.MANIFEST, is_shared=False)
        try:
            if replays.is_refused:
                raise ExistingFileError(
                    f"A replay is using '{folder}', so the new recording is in '{self.draft}'. "
                    "Move it to another place before you record there again."
                )
            with file_errors("replace the recording", folder):
                self._move_up(recording)
        finally:
            replays.release()
        recording.folder = folder
        for process in recording.processes:
            process.calls_file = folder / layout.PROCESSES / process.calls_file.name

    def _move_up(self, recording: Recording) -> None:
        """The manifest names the journals, so one or the other recording opens at every step."""
        folder = self._folder
        earlier = set(_own_files(folder))
        folder.chmod(0o700)
        _hide_from_git(folder)
        for name in (layout.PROCESSES, layout.INPUTS, layout.MODELS):
            (folder / name).mkdir(0o700, exist_ok=True)
        for path in list(_own_files(self.draft)):
            target = folder / path.relative_to(self.draft)
            os.replace(path, target)
            earlier.discard(target)
        # The program may have opened a model that the earlier recording had kept.
        opened = [path for setup in recording.setups for path in setup.files or ()]
        for path in earlier:
            if not any(is_same_file(path, other) for other in opened):
                path.unlink(missing_ok=True)
        with suppress(OSError):
            (folder / layout.LEDGERS).rmdir()
        self.discard()


@contextmanager
def held_for_replay(folder: Path) -> Iterator[None]:
    """Keep `record` from replacing the recording in this folder during the block."""
    lock = _Lock(folder / layout.MANIFEST, is_shared=True)
    try:
        yield
    finally:
        lock.release()


class _Lock:
    """A lock on a file or folder, which the system takes back from a process that is killed."""

    def __init__(self, path: Path, is_shared: bool) -> None:
        self.is_refused = False
        self._descriptor: int | None = None
        if sys.platform != "win32":
            import fcntl

            kind = fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX
            try:
                self._descriptor = os.open(path, os.O_RDONLY)
                fcntl.flock(self._descriptor, kind | fcntl.LOCK_NB)
            except BlockingIOError:
                self.is_refused = True
            except OSError:  # This file system has no locks.
                pass

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


def _in_use(folder: Path, user: str) -> ExistingFileError:
    return ExistingFileError(
        f"'{folder}' is in use by {user}. Wait until that ends, or give output= another folder."
    )


def _holds_a_recording(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / layout.MANIFEST).read_bytes())["format"] == layout.FORMAT)
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _hide_from_git(folder: Path) -> None:
    """A file of this name that is there already is ours, or says what its user wants."""
    if not os.path.lexists(folder / _IGNORE_FILE):
        with replacing(folder / _IGNORE_FILE, 0o600) as file:
            file.write(_IGNORE_ALL)


def _own_files(folder: Path) -> Iterator[Path]:
    """The files that a recording in this folder has written, with the manifest last."""
    journals = [p for p in (folder / layout.PROCESSES).glob("*") if _JOURNAL.fullmatch(p.name)]
    files = [*journals, *(folder / layout.LEDGERS / share for share in space.SHARES)]
    for journal in journals:
        events = journal.read_bytes() if journal.suffix == layout.EVENTS else b""
        for sha256 in _MODEL_HASH.findall(events):
            files.append(folder / layout.MODELS / f"{sha256.decode()}.onnx")
        for key in _SIGNATURE_KEY.findall(events):
            for call, ending in product(SAMPLED_CALLS, (layout.CALL_INPUTS, layout.CALL_OUTPUTS)):
                files.append(folder / layout.INPUTS / f"{key.decode()}-{call}{ending}")
    for name in layout.SUBFOLDERS:
        files += [p for p in (folder / name).glob(".*") if _UNFINISHED_FILE.fullmatch(p.name)]
    files += [folder / layout.SUMMARY, folder / layout.MANIFEST]
    return (path for path in dict.fromkeys(files) if path.is_file())


def _remove_recording(folder: Path, keeps_folder: bool = False) -> None:
    """Remove one that we have begun. A folder stays if anyone else has put a file in it."""
    for path in [*_own_files(folder), folder / _IGNORE_FILE]:
        path.unlink(missing_ok=True)
    for name in layout.SUBFOLDERS:
        with suppress(OSError):
            (folder / name).rmdir()
    if not keeps_folder:
        with suppress(OSError):
            folder.rmdir()
