"""A model's bytes, read piece by piece.

The file is never mapped: copying another file over a mapped one kills the process with SIGBUS.
"""

import io
from collections.abc import Iterator
from typing import BinaryIO

_CHUNK = 256 * 1024


class Content:
    """An open binary file that can be sliced and searched like bytes."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = file.seek(0, io.SEEK_END)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, where: slice) -> bytes:
        start, stop, _ = where.indices(self._size)
        self._file.seek(start)
        return self._file.read(max(stop - start, 0))

    def chunks(self) -> Iterator[bytes]:
        for start in range(0, self._size, _CHUNK):
            yield self[start : start + _CHUNK]

    def ends_of(self, needle: bytes) -> Iterator[int]:
        """The position after each occurrence."""
        for start in range(0, self._size, _CHUNK):
            # The chunks overlap, so that a match across their border is found once.
            chunk = self[start : start + _CHUNK + len(needle) - 1]
            found = chunk.find(needle)
            while found >= 0:
                yield start + found + len(needle)
                found = chunk.find(needle, found + 1)
