"""The form in which facts and plans pass between the preloaded library and the planner.

A line is a byte that counts its fields, and then each field with a NUL. The first is its tag.
"""

import os
from collections.abc import Iterable, Sequence


def encoded(lines: Iterable[Sequence[str | int]]) -> bytes:
    return b"".join(bytes([len(line)]) + b"".join(map(_field, line)) for line in lines)


def _field(value: str | int) -> bytes:
    text = value if isinstance(value, str) else str(int(value))
    return os.fsencode(text).replace(b"\0", b"") + b"\0"


def decoded(content: bytes) -> dict[str, list[list[str]]]:
    """The other fields of each line, by its tag."""
    by_tag: dict[str, list[list[str]]] = {}
    fields = iter(content.split(b"\0")[:-1])
    for first in fields:
        others = [os.fsdecode(next(fields)) for _ in range(first[0] - 1)]
        by_tag.setdefault(first[1:].decode(), []).append(others)
    return by_tag
