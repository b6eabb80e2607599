"""Numbers and lists as a sentence has them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any


def counted(number: int, noun: str) -> str:
    """Such as "1 round" or "3 rounds"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(phrases: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    items = list(phrases)
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} and {items[-1]}"


def rounded(value: float, digits: int = 3) -> str:
    """A number with about this many significant digits, and never an exponent."""
    magnitude = math.floor(math.log10(value)) if value > 0 else 0
    decimals = min(max(digits - 1 - magnitude, 0), 6)
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").removesuffix(".") if decimals else text


def duration(seconds: float | None) -> str:
    """These seconds with about three digits and a unit."""
    if seconds is None:
        return "-"
    if seconds >= 1:
        return f"{seconds:,.2f} s"
    return f"{float(f'{seconds * 1000:.3g}'):g} ms"


def percent(share: float) -> str:
    """This share from 0 to 1, with a decimal only if it is small."""
    return f"{share:.0%}" if share >= 0.1 else f"{max(share, 0):.1%}"


def aligned(rows: Sequence[Sequence[str]], gap: str = "  ") -> list[str]:
    """The lines of a table."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [gap.join(map(str.ljust, row, widths)).rstrip() for row in rows]


def shown(value: Any) -> str:
    """A value as an override would spell it."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(shown, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{shown(item)}" for key, item in value.items()) + "}"
    return str(value).lower() if isinstance(value, bool) else str(value)
