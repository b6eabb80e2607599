"""From flat keys such as `session.logid` to nested mappings."""

from collections.abc import Callable, Mapping
from typing import Any

_MAX_LEVELS = 8  # This leaves a value room for its own lists within a file's limit on nesting.


def nested(
    flat: Mapping[str, Any], is_leaf: Callable[[str], bool] = lambda key: False
) -> dict[str, Any]:
    """Flat keys as a tree. A key that cannot be nested, such as `a.b` beside `a`, stays dotted.

    Args:
        flat: Values by their dotted keys.
        is_leaf: Whether a mapping under this key would be read as its value, not as more keys.
    """
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        parts = key.split(".", _MAX_LEVELS - 1)
        branch, depth = tree, 0
        while depth < len(parts) - 1:
            section = ".".join(parts[: depth + 1])
            if section in flat or is_leaf(section):
                break
            branch = branch.setdefault(parts[depth], {})
            depth += 1
        branch[".".join(parts[depth:])] = value
    return tree
