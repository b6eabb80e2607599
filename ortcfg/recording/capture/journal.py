"""The files of one process: its events and its calls.

They are written as things happen, and by the thread to which they happen. So the program gains no
thread, and a process that is killed has little or nothing left to write.
"""

import json
import os
import struct
from collections import Counter
from time import perf_counter
from typing import Any

from ortcfg.errors import StateError
from ortcfg.recording import layout
from ortcfg.recording.capture import space
from ortcfg.recording.capture.space import Allowance, append
from ortcfg.recording.environment import Destination
from ortcfg.support.files import replacing
from ortcfg.support.guest import ignoring

_EVENT_NAMES = {kind: name for name, kind in layout.EVENT_TYPES.items()}
_pack_call = struct.Struct(layout.CALL_STRUCT).pack

# A write takes longer than a call of a tiny model. So once a process has made many calls, those
# that come close together share one.
_CALLS_WRITTEN_SINGLY = 1000
_SECONDS_BETWEEN_WRITES = 0.002
_SECONDS_BETWEEN_TOTALS = 0.1
_ROOM_FOR_LATER = 128  # bytes, for a setup's total, or for why a process's recording stopped


class Journal:
    """Only one thread at a time may use it."""

    def __init__(self, to: Destination) -> None:
        # The system reuses process ids.
        name = f"{os.getpid()}-{os.urandom(4).hex()}"
        self._path = os.path.join(to.folder, layout.PROCESSES, name)
        self._event_space = Allowance(to, space.EVENT_LOGS)
        self._call_space = Allowance(to, space.CALL_LOGS)
        self._counts: Counter[str] = Counter()
        self._counts_are_right = True
        self._calls, self._waiting, self._next_write = 0, bytearray(), 0.0
        # Once the calls have filled their share, each setup gets only a count and a sum of seconds.
        self._unlisted: dict[int, list[float]] = {}

    def add_event(self, event: Any) -> int:
        """Write one of `layout.EVENT_TYPES`, and return its number among those of its type."""
        name = _EVENT_NAMES[type(event)]
        line = (json.dumps({name: layout.as_data(event)}) + "\n").encode()
        size = len(line)
        if isinstance(event, layout.Setup | layout.ProcessStart):
            size += _ROOM_FOR_LATER
        if not isinstance(event, layout.Stop) and not self._event_space.take(size):
            raise StateError("it has reached max_size")
        if not self._counts_are_right:
            self._count_again()
        # The program's signal handler may raise between the writing and the counting.
        self._counts_are_right = False
        append(self._path + layout.EVENTS, line)
        self._counts[name] += 1
        self._counts_are_right = True
        return self._counts[name] - 1

    def _count_again(self) -> None:
        with ignoring(FileNotFoundError), open(self._path + layout.EVENTS, "rb") as file:
            self._counts = Counter(line.split(b'"')[1].decode() for line in file)

    def add_call(self, setup: int, seconds: float, fields: tuple[float, ...]) -> None:
        """Note a call of this `setup` that took these `seconds`, with the fields of a CALL."""
        self._calls += 1
        if not self._unlisted and self._call_space.take(layout.CALL.itemsize):
            self._waiting += _pack_call(*fields)
        else:
            total = self._unlisted.setdefault(setup, [0, 0.0])
            total[0] += 1
            total[1] += seconds
        if self._calls <= _CALLS_WRITTEN_SINGLY or perf_counter() >= self._next_write:
            self.flush()

    def flush(self) -> None:
        """Write the calls that are waiting."""
        if self._waiting:
            waiting, self._waiting = bytes(self._waiting), bytearray()
            append(self._path + layout.CALLS, waiting)
        if self._unlisted:
            with replacing(self._path + layout.UNLISTED, 0o600) as file:
                file.write(json.dumps(self._unlisted).encode())
        pause = _SECONDS_BETWEEN_TOTALS if self._unlisted else _SECONDS_BETWEEN_WRITES
        self._next_write = perf_counter() + pause
