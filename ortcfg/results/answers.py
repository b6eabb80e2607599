"""Whether one model of a recording still gives its answers."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ortcfg.results.difference import Difference


class AnswerCheck(NamedTuple):
    model: str
    status: Literal["same", "different", "failed", "not comparable"]
    reason: str | None = None  # for the last two
    changes: Sequence[str] = ()  # since it was recorded
    reference: str | None = None  # what it was compared with
    calls: int = 0
    output: str | None = None  # the one that differs most
    difference: Difference | None = None
