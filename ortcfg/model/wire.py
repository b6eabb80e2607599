"""Just enough of protobuf's wire format to look into a model without loading its weights."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5
_LONGEST_VARINT = 10
_LONGEST_PATH = 4096


class Buffer(Protocol):
    """Bytes, or a file that can be sliced like them."""

    def __len__(self) -> int: ...

    def __getitem__(self, where: slice, /) -> Any: ...


class Malformed(Exception):
    """The bytes are not a protobuf message."""


def field(number: int, value: int | bytes) -> bytes:
    """One encoded field."""
    if isinstance(value, int):
        return _varint(number << 3 | _VARINT) + _varint(value)
    return sized_tag(number) + _varint(len(value)) + value


def sized_tag(number: int) -> bytes:
    """What precedes the length of a field that holds text or a message."""
    return _varint(number << 3 | _SIZED)


def _varint(value: int) -> bytes:
    """Seven bits to a byte, the lowest first. The top bit says that more follow."""
    if value < 128:
        return bytes([value])
    return bytes([value & 127 | 128]) + _varint(value >> 7)


def _read_varint(buffer: Buffer, position: int) -> tuple[int, int]:
    """The number that starts here, and the position after it."""
    value = 0
    for index, byte in enumerate(buffer[position : position + _LONGEST_VARINT]):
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
    for _, start, stop in spans(buffer, path[0], position, end):
        yield from select(buffer, path[1:], start, stop)


def spans(buffer: Buffer, wanted: int, position: int, end: int) -> Iterator[tuple[int, int, int]]:
    """For each sized field of this number: where it starts, where its value does, and its end."""
    for number, wire_type, before, start, stop in _fields(buffer, position, end):
        if (number, wire_type) == (wanted, _SIZED):
            yield before, start, stop


def _fields(buffer: Buffer, position: int, end: int) -> Iterator[tuple[int, int, int, int, int]]:
    """Each field's number and wire type, and then its three positions as `spans` gives them."""
    while position < end:
        before = position
        tag, start = _read_varint(buffer, position)
        number, wire_type = tag >> 3, tag & 7
        if wire_type == _VARINT:
            position = _read_varint(buffer, start)[1]
        elif wire_type == _SIZED:
            size, start = _read_varint(buffer, start)
            position = start + size
        elif wire_type in (_FIXED32, _FIXED64):
            position = start + (4 if wire_type == _FIXED32 else 8)
        else:
            raise Malformed
        if position > end or number == 0:
            raise Malformed
        yield number, wire_type, before, start, position


def number_in(message: bytes, wanted: int) -> int | None:
    """The value of a message's whole number with this field number, if it has one."""
    for number, wire_type, _, start, _ in _fields(message, 0, len(message)):
        if (number, wire_type) == (wanted, _VARINT):
            return _read_varint(message, start)[0]
    return None


def short_text_at(buffer: Buffer, position: int) -> str:
    """The sized value that starts here, if it could be a file's name."""
    try:
        size, start = _read_varint(buffer, position)
    except Malformed:
        return ""
    text = buffer[start : start + size] if size <= _LONGEST_PATH else b""
    return "" if b"\0" in text else os.fsdecode(text)
