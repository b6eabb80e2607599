"""Keeping the interpolation of a value that took text from the environment, which may be secret."""

import re
from collections.abc import Mapping
from typing import Any

from ortcfg.profiles.escaping import count_interpolations, escape_interpolations
from ortcfg.settings.values import texts_in

_SELF_CONTAINED = re.compile(r"\$\{\s*oc\.(env|decode|create)\s*:")


def written_form(raw: Any, resolved: Any, variables: Mapping[str, str | None]) -> Any:
    """A value that resolves alike in another file, and holds no variable's text. Else None.

    Args:
        raw: The value as its file has it.
        resolved: What it resolved to.
        variables: All that its profile has read.
    """
    texts = list(texts_in(raw))
    count = sum(map(count_interpolations, texts))
    if count == 0:
        return None
    if count == sum(len(_SELF_CONTAINED.findall(text)) for text in texts):
        return raw if "oc.env" in str(raw) else None
    # It refers to other keys, which another file may not have.
    names = {escape_interpolations(text): name for name, text in variables.items() if text}
    plain = escape_interpolations(resolved)
    if (rewritten := _with_interpolations(plain, names)) != plain:
        return rewritten
    is_part_of_one = any(part in text for part in texts_in(plain) for text in names if part)
    return raw if is_part_of_one else None


def _with_interpolations(value: Any, names: Mapping[str, str]) -> Any:
    """`names` has the name of the variable for each text."""
    if isinstance(value, dict):
        return {key: _with_interpolations(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_interpolations(item, names) for item in value]
    if not isinstance(value, str) or not names:
        return value
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(longest_first, lambda found: f"${{oc.env:{names[found[0]]}}}", value)
