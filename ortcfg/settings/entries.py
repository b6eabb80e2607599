"""Entries: single values on their way from a file, an override or code to a checked setting."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ortcfg.errors import Problem, ProfileError, Source
from ortcfg.settings.areas.rules import MATCH, RULES, split_rule_key
from ortcfg.settings.catalogue import CATALOGUE, Catalogue
from ortcfg.settings.kinds import TEXT, Invalid

MAX_DEPTH = 16
MAX_UNKNOWN_KEYS = 50
_UNKNOWN_KEYS_SHOWN = 5
MAX_ENTRY_NAME = 128  # This is the most that the oldest supported runtime takes.


class Entry(NamedTuple):
    key: str
    value: Any
    source: Source

    def problem(self, message: str, remedy: str) -> Problem:
        return Problem(message, remedy, self.source, self.key, self.value)


def flatten(key: str, value: Any, source: Source, catalogue: Catalogue = CATALOGUE) -> list[Entry]:
    """The entries of a nested value. The key of the whole profile is empty."""
    if not isinstance(value, Mapping) or catalogue.is_leaf(key) or (key and not value):
        return [Entry(catalogue.canonical(key), value, source)]
    if key.count(".") > MAX_DEPTH:
        message = f"nested deeper than the limit of {MAX_DEPTH}"
        raise ProfileError([Problem(message, "Join the inner keys with dots.", source, key)])
    return [
        entry
        for name, child in value.items()
        for entry in flatten(f"{key}.{name}" if key else str(name), child, source, catalogue)
    ]


def duplicates(entries: Iterable[Entry]) -> Iterator[Problem]:
    """Keys that one file or mapping gives twice, whether flat or nested."""
    seen: dict[str, Entry] = {}
    for entry in entries:
        first = seen.setdefault(entry.key, entry)
        if first is not entry:
            where = f", first on line {first.source.line}" if first.source.line else ""
            yield entry.problem(f"duplicate key, given twice{where}", "Keep one of the two.")


def layer(entries: Iterable[Entry], catalogue: Catalogue = CATALOGUE) -> dict[str, Entry]:
    """The last entry for each key. Null on a section takes back all that is under it."""
    layered: dict[str, Entry] = {}
    for entry in entries:
        if not catalogue.is_section(entry.key):
            layered[entry.key] = entry
        elif entry.value is None:
            for key in [key for key in layered if key.startswith(f"{entry.key}.")]:
                del layered[key]
        elif entry.value != {}:
            entry = _spelt_out(entry)
            layered[entry.key] = entry
    return layered


def _spelt_out(entry: Entry) -> Entry:
    """In a rule, `match: GLOB` is short for `match.path: GLOB`."""
    parts = split_rule_key(entry.key)
    if parts and parts[1] == MATCH:
        return entry._replace(key=f"{entry.key}.path")
    return entry


def check_entry(entry: Entry, catalogue: Catalogue = CATALOGUE) -> Entry:
    """The entry with its canonical key and value."""
    try:
        return Entry(catalogue.canonical(entry.key), _parse(entry, catalogue), entry.source)
    except Invalid as error:
        raise ProfileError([entry.problem(error.message, error.remedy)]) from None


def check_entries(
    entries: Iterable[Entry], catalogue: Catalogue = CATALOGUE
) -> tuple[list[Entry], list[Problem]]:
    """The good entries that set something, and a problem for each bad one."""
    good: list[Entry] = []
    problems: list[Problem] = []
    for entry in entries:
        try:
            good.append(check_entry(entry, catalogue))
        except ProfileError as error:
            problems += error.problems
    return [entry for entry in good if entry.value is not None], problems


def check_unknown_key_count(entries: Sequence[Entry], catalogue: Catalogue) -> None:
    """Refuse a flood of unknown keys as a whole, since finding a spelling for each is slow."""
    unknown = [
        entry
        for entry in entries
        if not (catalogue.find(entry.key) or catalogue.is_section(entry.key))
    ]
    if len(unknown) > MAX_UNKNOWN_KEYS:
        _, problems = check_entries(unknown[:_UNKNOWN_KEYS_SHOWN], catalogue)
        message = f"{len(unknown)} unknown keys in all, more than the limit of {MAX_UNKNOWN_KEYS}"
        remedy = "Check that this is a profile. 'ortcfg explain' lists the keys."
        source = unknown[_UNKNOWN_KEYS_SHOWN].source
        raise ProfileError([*problems, Problem(message, remedy, source)])


def _parse(entry: Entry, catalogue: Catalogue) -> Any:
    spec = catalogue.find(entry.key)
    if spec is None:
        raise _unknown(entry.key, catalogue)
    TEXT.parse(entry.key)
    key = _outside_rule(entry.key)
    if key.startswith("unchecked."):
        _require_unlisted(key.removeprefix("unchecked."))
    if entry.value is None:
        return None
    try:
        return spec.kind.parse(entry.value)
    except (ValueError, RecursionError):  # Python cannot print every number, or every nesting.
        raise spec.kind.invalid() from None


def _outside_rule(key: str) -> str:
    parts = split_rule_key(key)
    return parts[1] if parts else key


def _unknown(whole_key: str, catalogue: Catalogue) -> Invalid:
    key = _outside_rule(whole_key)
    if catalogue.is_section(whole_key):
        examples = (known for known in catalogue.settings if known.startswith(f"{key}."))
        example = next(examples, f"{RULES}.NAME.{MATCH}")
        return Invalid("a section, not a setting", f"Put keys under it, as in {example}.")
    if key.startswith("providers."):
        return Invalid("providers is one list", "Set it whole: providers=[{cuda:{device_id:0}}].")
    fallback = "'ortcfg explain' lists the keys. Put one that a newer runtime adds under unchecked."
    return Invalid("unknown key", catalogue.suggest(whole_key) or fallback)


def _require_unlisted(name: str) -> None:
    for key in (name, f"run.{name}", name.removeprefix("run.")):
        if CATALOGUE.find(key):
            raise Invalid("a known key", f"Move it out of unchecked: write '{key}'.")
    if not re.fullmatch(rf"[!-~]{{1,{MAX_ENTRY_NAME}}}", name):
        remedy = f"Use at most {MAX_ENTRY_NAME} ASCII characters, without spaces."
        raise Invalid("not the name of a config entry", remedy)
