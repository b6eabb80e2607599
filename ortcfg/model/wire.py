"""Just enough of protobuf's wire format to look into a model without loading its weights."""

import mmap
import os
from collections.abc import Iterator, Sequence

Buffer = bytes | mmap.mmap

_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5
_LONGEST_PATH = 4096


class Malformed(Exception):
    pass


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3 | _VARINT) + _varint(value)
    return _varint(number << 3 | _SIZED) + _varint(len(value)) + value


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _read_varint(buffer: Buffer, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(buffer[position : position + 10]):
        value |= (byte & 127) << 7 * index
        if byte < 128:
            return value, position + index + 1
    raise Malformed


def select(
    buffer: Buffer, path: Sequence[int], position: int = 0, end: int | None = None
) -> Iterator[bytes]:
    """The values found by following these field numbers through nested messages."""
    end = len(buffer) if end is None else end
    if not path:
        yield buffer[position:end]
        return
    while position < end:
        tag, position = _read_varint(buffer, position)
        if tag & 7 == _VARINT:
            position = _read_varint(buffer, position)[1]
        elif tag & 7 == _SIZED:
            size, start = _read_varint(buffer, position)
            position = start + size
            if tag >> 3 == path[0] and position <= end:
                yield from select(buffer, path[1:], start, position)
        elif tag & 7 in (_FIXED32, _FIXED64):
            position += 4 if tag & 7 == _FIXED32 else 8
        else:
            raise Malformed
        if position > end or tag < 8:
            raise Malformed


def short_text_at(buffer: Buffer, position: int) -> str:
    """The sized value that starts here, if it could be a file's name."""
    try:
        size, start = _read_varint(buffer, position)
    except Malformed:
        return ""
    text = buffer[start : start + size] if size <= _LONGEST_PATH else b""
    return "" if b"\0" in text else os.fsdecode(text)
