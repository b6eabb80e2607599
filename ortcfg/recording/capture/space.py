"""Keeping a recording within `max_size`, however many processes write to it."""

import math
import os

from ortcfg.recording.environment import Destination
from ortcfg.recording.layout import LEDGERS

_BLOCK = 4096

# Each kind of file has a share of its own, so that large inputs cannot crowd out the calls. What
# is left over is for the manifest, the summary and the ledgers.
DATA, CALL_LOGS, EVENT_LOGS = "data", "calls", "events"
SHARES = {DATA: 0.7, CALL_LOGS: 0.14, EVENT_LOGS: 0.1}


def append(path: str, content: bytes) -> int:
    """Add to a private file, and return the position at which the addition ended.

    No descriptor is kept, because a program may close ours and reuse its number.
    """
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
    descriptor = os.open(path, flags, 0o600)
    try:
        while content:
            content = content[os.write(descriptor, content) :]
        return os.lseek(descriptor, 0, os.SEEK_CUR)
    finally:
        os.close(descriptor)


class Allowance:
    """One process's access to one share.

    A ledger file grows by a byte for each block that any process claims. Appending is atomic, so
    this needs no lock, which a killed process could leave behind.
    """

    def __init__(self, to: Destination, share: str) -> None:
        self._ledger = os.path.join(to.folder, LEDGERS, share)
        self._blocks = int(to.max_size * SHARES[share]) // _BLOCK
        self._unused = 0  # bytes that this process has claimed, and not yet taken

    def take(self, size: int, share_of_rest: float = 1.0) -> bool:
        """Whether `size` bytes may be written, using at most this share of what is left."""
        if size > self._unused:
            blocks = math.ceil((size - self._unused) / _BLOCK)
            if blocks > (self._blocks - os.path.getsize(self._ledger)) * share_of_rest:
                return False
            if append(self._ledger, b"." * blocks) > self._blocks:
                return False
            self._unused += blocks * _BLOCK
        self._unused -= size
        return True
