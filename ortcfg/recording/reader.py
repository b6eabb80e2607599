"""Opening a recording. All of it is checked here, so that what uses it need not doubt it."""

import json
import math
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ortcfg.errors import ArgumentError, FileError, MissingFileError
from ortcfg.recording import layout
from ortcfg.recording.c_setups import completed
from ortcfg.recording.fields import Damaged, read_as
from ortcfg.recording.layout import Manifest, ProcessStart, SessionStart, Setup, Signature
from ortcfg.support.files import StrPath, file_errors

_CALLS_AT_ONCE = 32_768
_LONGEST_JSON = 64 * 2**20  # bytes, of the manifest or of one event
_LONGEST_SECONDS = 1e10
_JOURNAL_NAME = re.compile(r"[\w-]+\.(jsonl|calls)")
# The fields of `described` that are used, and their types.
_DESCRIBED = {
    "profile": str | None,
    "rules": list[str],
    "settings": dict[str, Any],
    "skipped": dict[str, str],
    "cache": str,
}
_COUNTS = ("session.intra_op_num_threads", "env.thread_pool.intra_op_num_threads")


@dataclass
class Process:
    """One process's journal. Its calls stay on disk, because there may be millions."""

    start: ProcessStart
    calls_file: Path
    listed_calls: int = 0
    setups: list[Setup] = field(default_factory=list)
    sessions: list[SessionStart] = field(default_factory=list)
    closed: dict[int, float] = field(default_factory=dict)  # when, by the session's number
    signatures: list[Signature] = field(default_factory=list)
    # The count and the seconds of the calls for which there was no room, by the setup's number.
    unlisted: dict[int, tuple[int, float]] = field(default_factory=dict)
    snapshots: list[layout.Snapshot] = field(default_factory=list)
    last_seen: float = 0.0
    stopped: str | None = None  # why its recording ended before it did

    def calls(self) -> Iterator[np.ndarray]:
        """Its calls in the order in which they ended, as a series of arrays of `layout.CALL`."""
        for first in range(0, self.listed_calls, _CALLS_AT_ONCE):
            count = min(_CALLS_AT_ONCE, self.listed_calls - first)
            with file_errors("read", self.calls_file):
                offset = first * layout.CALL.itemsize
                yield np.fromfile(self.calls_file, layout.CALL, count, offset=offset)

    def setup_of(self, session: int) -> Setup:
        """The setup of the session with this number."""
        return self.setups[self.sessions[session].setup]


@dataclass
class Recording:
    folder: Path
    manifest: Manifest
    processes: list[Process]
    model_dir: Path | None = None  # where its models are now, if they have moved

    @property
    def seconds(self) -> float:
        """How long the command ran, or how long it was seen if `record` itself was killed."""
        return max([self.manifest.seconds or 0.0, *(p.last_seen for p in self.processes)])

    @property
    def cpu_seconds(self) -> float | None:
        """The program's CPU time. The system's count misses a process that nobody waited for."""
        seen = sum(process.snapshots[-1].cpu for process in self.processes if process.snapshots)
        return max(self.manifest.cpu_seconds or 0.0, seen) or None

    @property
    def peak_memory(self) -> int | None:
        """The most resident bytes of any process that had a session."""
        return max((each.peak for p in self.processes for each in p.snapshots), default=None)

    @property
    def setups(self) -> list[Setup]:
        """The different setups of all processes."""
        by_text = {json.dumps(setup): setup for p in self.processes for setup in p.setups}
        return list(by_text.values())

    def file_of(self, setup: Setup) -> layout.ModelFile | None:
        """What was noted at the end of this setup's file, unless it had changed by then."""
        for file in self.manifest.model_files or ():
            if (file.path, file.size, file.modified) == (setup.path, setup.size, setup.modified):
                return file
        return None


def read_recording(folder: StrPath, model_dir: StrPath | None = None) -> Recording:
    """Open the recording in this folder. `model_dir` says where its models are now.

    Raises:
        FileError: It is missing, damaged, no recording, or in a newer format.
    """
    if not isinstance(folder, str | os.PathLike) or "\0" in os.fspath(folder):
        raise ArgumentError(f"recording is the path of a folder, not {folder!r:.80}.")
    path = Path(folder)
    recording = read_journals(path, read_manifest(path))
    if model_dir is not None:
        if not isinstance(model_dir, str | os.PathLike) or not os.path.isdir(model_dir):
            raise MissingFileError(
                f"model_dir={model_dir} is not a folder. Name that of the models."
            )
        recording.model_dir = Path(model_dir).absolute()
    return recording


def read_manifest(folder: Path) -> Manifest:
    """The manifest of the recording in this folder."""
    how = "Name the folder that 'ortcfg record output=DIR -- COMMAND' wrote."
    if not os.path.exists(folder):
        raise MissingFileError(f"The recording '{folder}' does not exist. {how}")
    if not os.path.isdir(folder):
        raise FileError(f"'{folder}' is a file, and a recording is a folder. {how}")
    with file_errors("read the recording", folder):
        if not (folder / layout.MANIFEST).is_file():
            raise FileError(f"'{folder}' is not a recording: it has no {layout.MANIFEST}. {how}")
    with reading(folder, layout.MANIFEST) as path:
        data = _read_json(path)
        if not isinstance(data, dict) or data.get("format") != layout.FORMAT:
            raise FileError(f"'{folder}' is not a recording of ortcfg. {how}")
        version = read_as(int, data.get("format_version"), "format_version")
        if version > layout.FORMAT_VERSION:
            raise FileError(
                f"The recording '{folder}' is in format {version}, and this release reads up to "
                f"{layout.FORMAT_VERSION}. Upgrade ortcfg to read it."
            )
        manifest: Manifest = read_as(Manifest, data, "the file")
        for name, seal in (manifest.journals or {}).items():
            if not _JOURNAL_NAME.fullmatch(name) or len(seal) != 2 or seal[0] < 0:
                raise Damaged("'journals' has a wrong value")
        return manifest


def read_journals(folder: Path, manifest: Manifest) -> Recording:
    """The recording in this folder, as far as this manifest has sealed it."""
    # Without a seal, `record` was killed or is still at work, and whatever is there counts.
    sizes = journal_sizes(folder) if manifest.journals is None else {}
    for name, (size, checksum) in (manifest.journals or {}).items():
        with reading(folder, f"{layout.PROCESSES}/{name}") as path:
            if not path.is_file() or path.stat().st_size < size:
                raise Damaged("it is missing, or has been cut short")
            if checksum_of(path, size) != checksum:
                raise Damaged("it has changed since it was written")
        sizes[name] = size
    names = [name.removesuffix(layout.EVENTS) for name in sizes if name.endswith(layout.EVENTS)]
    c_setups = dict(manifest.c_setups or {})
    found = (_read_process(folder, name, sizes, c_setups) for name in names)
    processes = [process for process in found if process]
    manifest = manifest._replace(c_setups=c_setups or None)
    processes.sort(key=lambda p: p.sessions[0].at if p.sessions else math.inf)
    return Recording(folder, manifest, processes)


def journal_sizes(folder: Path) -> dict[str, int]:
    """The present size of each file of events or calls in this recording's folder."""
    with file_errors("read the recording", folder):
        paths = sorted((folder / layout.PROCESSES).glob("*"))
        # A call names events that were written before it, so the events are measured last.
        paths.sort(key=lambda path: path.suffix == layout.EVENTS)
        return {
            path.name: path.stat().st_size
            for path in paths
            if _JOURNAL_NAME.fullmatch(path.name) and path.is_file()
        }


def checksum_of(path: Path, size: int) -> int:
    """The CRC-32 of the first `size` bytes of this file."""
    checksum = 0
    with open(path, "rb") as file:
        while chunk := file.read(min(size, 2**20)):
            checksum, size = zlib.crc32(chunk, checksum), size - len(chunk)
    return checksum


@contextmanager
def reading(folder: Path, name: str) -> Iterator[Path]:
    """The path of a recording's file. `Damaged` becomes an error that names both."""
    try:
        with file_errors("read", folder / name):
            yield folder / name
    except Damaged as error:
        raise FileError(
            f"The recording '{folder}' is damaged, in {name}: {error}. "
            "Copy the whole folder again, or record again."
        ) from None


def _read_json(path: Path) -> Any:
    with open(path, "rb") as file:
        return _parse(file.read(_LONGEST_JSON + 1))


def _parse(text: bytes) -> Any:
    if len(text) > _LONGEST_JSON:
        raise Damaged(f"it is larger than the limit of {_LONGEST_JSON // 2**20} MiB")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise Damaged("it is not JSON") from None


def _read_process(
    folder: Path, name: str, sizes: dict[str, int], c_setups: dict[str, Setup]
) -> Process | None:
    """`c_setups` gains those that the manifest does not have yet."""
    stem = f"{layout.PROCESSES}/{name}"
    with reading(folder, stem + layout.EVENTS) as path:
        events = _events(path, sizes[path.name])
        start = next(events, None)
        if start is None:
            return None
        if not isinstance(start, ProcessStart) or min(start.cores, start.default_threads) < 1:
            raise Damaged("it does not begin with its process")
        process = Process(start, folder / (stem + layout.CALLS))
        for event in events:
            if isinstance(event, layout.CSetup):
                key = f"{name} {len(process.setups)}"
                event = c_setups[key] = c_setups.get(key) or completed(event, folder)
            _add_event(process, event)
    with reading(folder, stem + layout.CALLS) as path:
        # A process that was killed, or met a full disk, may have left part of a call.
        process.listed_calls = sizes.get(path.name, 0) // layout.CALL.itemsize
        for calls in process.calls():
            _check_calls(process, calls)
            process.last_seen = max(process.last_seen, float(end_times(calls).max()))
    with reading(folder, stem + layout.UNLISTED) as path:
        totals = _read_json(path) if path.is_file() else {}
        for setup, total in read_as(dict[str, list[float]], totals, "the file").items():
            if setup not in map(str, range(len(process.setups))) or len(total) != 2:
                raise Damaged("it counts calls of a model that was not opened")
            process.unlisted[int(setup)] = int(total[0]), total[1]
    return process


def end_times(calls: np.ndarray) -> np.ndarray:
    """When each of these calls ended."""
    ends: np.ndarray = calls["start"] + calls["seconds"]
    return ends


def _events(path: Path, size: int) -> Iterator[Any]:
    with open(path, "rb") as file:
        while line := file.readline(min(size - file.tell(), _LONGEST_JSON + 1)):
            if not line.endswith(b"\n") and len(line) <= _LONGEST_JSON:
                return  # The process was killed in the middle of its last line.
            for name, fields in read_as(dict[str, Any], _parse(line), "an event").items():
                if name in layout.EVENT_TYPES:
                    yield read_as(layout.EVENT_TYPES[name], fields, name)


def _add_event(process: Process, event: Any) -> None:
    if isinstance(event, Setup):
        _check_setup(event)
        process.setups.append(event)
    elif isinstance(event, Signature):
        sizes = [size for item in event.inputs for size in item.shape]
        if not re.fullmatch(r"[0-9a-f]+", event.key) or min(sizes, default=0) < 0:
            raise Damaged("a signature has a wrong value")
        process.signatures.append(event)
    elif isinstance(event, SessionStart):
        if not 0 <= event.setup < len(process.setups):
            raise Damaged("a session has no setup")
        process.sessions.append(event)
        process.last_seen = max(process.last_seen, event.at + event.seconds)
    elif isinstance(event, layout.SessionEnd):
        process.closed[event.session] = event.at
    elif isinstance(event, layout.Snapshot):
        process.snapshots.append(event)
    elif isinstance(event, layout.ProcessEnd):
        process.last_seen = max(process.last_seen, event.at)
    elif isinstance(event, layout.Stop):
        process.stopped = event.reason


def _check_setup(setup: Setup) -> None:
    is_file = bool(setup.path) and "\0" not in str(setup.path) and setup.sha256 is None
    is_bytes = setup.path is None and re.fullmatch(r"[0-9a-f]{64}", setup.sha256 or "")
    if not (is_file or is_bytes) or not re.fullmatch(r"[0-9a-f]*", setup.stored_as or ""):
        raise Damaged("a setup names no model")
    if setup.described is not None:
        for name, kind in _DESCRIBED.items():
            read_as(kind, setup.described.get(name), name)
    for key in _COUNTS:
        read_as(int | None, setup.settings.get(key), key)
    for call in setup.options.calls if setup.options else ():
        if not call or call[0] not in layout.REPEATABLE_METHODS:
            raise Damaged("a setup's options have an unknown call")


def _check_calls(process: Process, calls: np.ndarray) -> None:
    for name in ("start", "seconds", "cpu", "pause_cpu"):
        if not ((calls[name] >= 0) & (calls[name] < _LONGEST_SECONDS)).all():
            raise Damaged(f"a call has a wrong '{name}'")
    if calls["session"].max() >= len(process.sessions):
        raise Damaged("a call has no session")
    if calls["signature"].max() >= len(process.signatures):
        raise Damaged("a call has no signature")
