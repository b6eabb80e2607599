"""Resolving `${...}` with OmegaConf, at a bounded cost."""

import os
import re
from collections.abc import Iterator
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ortcfg.errors import Problem, ProfileError, Source
from ortcfg.profiles.escaping import escape_interpolations
from ortcfg.settings.entries import MAX_DEPTH, Entry

MAX_INTERPOLATIONS = 128
MAX_RESULT_LENGTH = 16_384

# Stands in for a value that is not resolved yet, and fails whoever refers to it. So each value
# is resolved once, from finished ones, and no chain of references can multiply the work.
_UNRESOLVED = "ortcfg.unresolved"
_PLACEHOLDER = f"${{{_UNRESOLVED}:}}"


def resolve_node(node: Any) -> Any:
    """A node of someone else's Hydra application, as plain data."""
    try:
        return OmegaConf.to_container(node, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        problem = Problem(_reason(error), "Fix it.", Source("Profile"), error.full_key)
        raise ProfileError([problem]) from None


def resolve(entries: dict[str, Entry]) -> tuple[list[Entry], list[Problem]]:
    """The entries that resolve, and a problem for each that does not."""
    pending = [entry for entry in entries.values() if any(_interpolations(entry.value))]
    if not pending:
        return list(entries.values()), []
    if (
        sum(text.count("${") for e in pending for text in _interpolations(e.value))
        > MAX_INTERPOLATIONS
    ):
        message = f"more than the limit of {MAX_INTERPOLATIONS} interpolations"
        raise ProfileError([pending[0].problem(message, "Write more values out.")])
    done = {key: entry for key, entry in entries.items() if entry not in pending}
    tree = OmegaConf.create(nested(dict.fromkeys(entries, _PLACEHOLDER) | _values(done)))
    problems: list[Problem] = []
    for _ in range(MAX_DEPTH):
        waiting, pending = pending, []
        for entry in waiting:
            try:
                done[entry.key] = entry._replace(value=_resolve_one(tree, entry))
            except (OmegaConfBaseException, OverflowError, RecursionError) as error:
                if _UNRESOLVED in str(error):
                    pending.append(entry)
                else:
                    problems.append(entry.problem(_reason(error), "Fix the interpolation."))
        if len(pending) in (0, len(waiting)):
            break
    message = f"refers to a value that failed, to itself, or through more than {MAX_DEPTH} others"
    problems += [entry.problem(message, "Fix the interpolation.") for entry in pending]
    return [done[key] for key in entries if key in done], problems


def environment_read_by(entries: dict[str, Entry]) -> dict[str, str | None] | None:
    """The variables that these entries read, or None if they may read anything else outside."""
    text = " ".join(t for entry in entries.values() for t in _interpolations(entry.value))
    names = re.findall(r"\$\{oc\.env:(\w+)[,}]", text)
    resolvers = re.findall(r"\$\{([^${}:]*):", text)
    indirect = re.search(r"\$\{[^:}]*\$\{", text)
    if indirect or len(resolvers) > len(names):
        return None
    return {name: os.environ.get(name) for name in names}


def nested(flat: dict[str, Any]) -> dict[str, Any]:
    """Flat keys as a tree. A key that cannot be nested, as `a.b` beside `a`, stays dotted."""
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        branch, parts = tree, key.split(".")
        depth = next((n for n in range(1, len(parts)) if ".".join(parts[:n]) in flat), len(parts))
        for part in parts[: depth - 1]:
            branch = branch.setdefault(part, {})
        branch[".".join(parts[depth - 1 :])] = value
    return tree


def _values(entries: dict[str, Entry]) -> dict[str, Any]:
    return {key: entry.value for key, entry in entries.items()}


def _resolve_one(tree: DictConfig, entry: Entry) -> Any:
    branch, name = tree, entry.key
    while name not in branch.keys():  # noqa: SIM118 (`in branch` would resolve the value)
        section, _, name = name.partition(".")
        branch = branch[section]
    finished = _PLACEHOLDER
    try:
        branch[name] = entry.value
        value = branch[name]
        if OmegaConf.is_config(value):
            value = OmegaConf.to_container(value, resolve=True)
        if len(str(value)) > MAX_RESULT_LENGTH:
            raise OverflowError(f"expands past the limit of {MAX_RESULT_LENGTH} characters")
        finished = escape_interpolations(value)
        return value
    finally:
        branch[name] = finished


def _interpolations(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _interpolations(item)
    elif isinstance(value, str) and ("${" in value or value == "???"):
        yield value


def _reason(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".")
