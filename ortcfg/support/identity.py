"""A side table for objects that belong to other code."""

import weakref
from typing import Generic, TypeVar

T = TypeVar("T")


class IdentityTable(Generic[T]):
    """A value for each object, for as long as that object lives.

    `WeakKeyDictionary` goes by equality, and a program's subclass may not even be hashable.
    """

    def __init__(self) -> None:
        self._rows: dict[int, tuple[weakref.ref[object], T]] = {}

    def get(self, owner: object) -> T | None:
        row = self._rows.get(id(owner))
        return row[1] if row and row[0]() is owner else None

    def put(self, owner: object, value: T) -> None:
        key = id(owner)
        self._rows[key] = weakref.ref(owner, lambda _: self._rows.pop(key, None)), value

    def clear(self) -> None:
        self._rows.clear()
