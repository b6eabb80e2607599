"""Keeping users' text from being read as an interpolation, or as a missing value."""

import re
from typing import Any

MISSING = "???"  # In a profile, this marks a value that must be overridden.

# OmegaConf 2.3 has no escape for MISSING, so the text is put together from two parts.
ESCAPED_MISSING = "??${oc.decode:'?'}"

# `${` and the backslashes before it. An odd number of them makes it plain text.
_OPENING = re.compile(r"(?<!\\)(\\*)\$\{")


def escape_interpolations(value: Any) -> Any:
    """Data whose every text, at any depth, resolves to itself."""
    if isinstance(value, dict):
        return {key: escape_interpolations(item) for key, item in value.items()}
    if isinstance(value, list):
        return [escape_interpolations(item) for item in value]
    if not isinstance(value, str):
        return value
    if value == MISSING:
        return ESCAPED_MISSING
    return _OPENING.sub(lambda found: found[1] * 2 + "\\${", value)


def count_interpolations(text: str) -> int:
    """How many interpolations the text opens. Escaped text has none."""
    if text == ESCAPED_MISSING:
        return 0
    return sum(len(backslashes) % 2 == 0 for backslashes in _OPENING.findall(text))


def unescape(text: str) -> str:
    """What a text without interpolations stands for."""
    if text == ESCAPED_MISSING:
        return MISSING
    return _OPENING.sub(lambda found: "\\" * (len(found[1]) // 2) + "${", text)
