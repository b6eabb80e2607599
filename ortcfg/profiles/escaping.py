"""Keeping users' text from being read as an interpolation."""

import re
from typing import Any


def escape_interpolations(value: Any) -> Any:
    """Data in which OmegaConf will read no text as an interpolation."""
    if isinstance(value, dict):
        return {key: escape_interpolations(item) for key, item in value.items()}
    if isinstance(value, list):
        return [escape_interpolations(item) for item in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value
