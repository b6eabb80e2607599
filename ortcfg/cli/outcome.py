"""What a verb returns: plain data, which a sweep's job can pickle for the process that prints."""

from collections.abc import Sequence
from typing import Any, NamedTuple

INTERRUPTED = 130  # the shell's status for Ctrl-C

Cell = str | tuple[str, str | None]  # a text, or a text and its tone, such as "better"


class Table(NamedTuple):
    """Rows of cells, with or without a title for each column."""

    heading: Sequence[str] | None
    rows: Sequence[Sequence[Cell]]


class Outcome(NamedTuple):
    """All that a verb has to say, and its exit status."""

    data: dict[str, Any]  # for format=json
    view: Sequence[Cell | Table]  # for people
    messages: Sequence[str] = ()  # for standard error, in either format
    status: int = 0
