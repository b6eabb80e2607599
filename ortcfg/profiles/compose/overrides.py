"""Command-line overrides, read with Hydra's grammar."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from ortcfg.errors import Problem, ProfileError, Source
from ortcfg.profiles.files import GROUP, checked_name
from ortcfg.settings.catalogue import Catalogue
from ortcfg.settings.entries import MAX_DEPTH, Entry, flatten
from ortcfg.settings.kinds import ListOf
from ortcfg.support.locks import Lock

MAX_OVERRIDE_LENGTH = 8192

# A word that Hydra's grammar would refuse unquoted, such as modèle.onnx or cpu:0;gpu:0.
_AWKWARD_WORD = re.compile(
    r"""(?<![^\[,])[^\[\]{},'"]*[^\w\s\[\]{},'"/:.@+$%*?|\\-][^\[\]{},'"]*""", re.A
)
_parsing = Lock()  # the parser's tables are shared, and filled as it goes


class Overrides(NamedTuple):
    profiles: list[str] | None
    entries: list[Entry]


def read_overrides(lines: Iterable[str], catalogue: Catalogue) -> Overrides:
    profiles: list[str] | None = None
    entries = []
    for line in lines:
        key, value, source = _read(line, catalogue)
        if key == GROUP:
            names = value if isinstance(value, list) else [] if value is None else [value]
            earlier = profiles if profiles and line.startswith("+") else []
            profiles = earlier + [checked_name(str(name), source) for name in names]
        else:
            entries += flatten(key, value, source, catalogue)
    return Overrides(profiles, entries)


def is_for_hydra(line: str) -> bool:
    return line.lstrip("+~").startswith(("hydra.", "hydra/"))


def quoted_if_needed(line: str) -> str:
    """The override in a form that Hydra parses. Paths and lists of ORT's need no quotes of ours."""
    key, equals, written = line.partition("=")
    if not equals or _parse(written):
        return line
    by_word = _AWKWARD_WORD.sub(lambda word: _quoted(word[0].strip()), written)
    if _parse(by_word) or written.startswith(("[", "{", "'", '"')):
        return f"{key}={by_word}"
    return f"{key}={_quoted(written)}"


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _parse(written: str) -> Override | None:
    brackets = (1 if c in "[{(" else -1 for c in written if c in "[{()}]")
    depth = 0
    if len(written) > MAX_OVERRIDE_LENGTH or any(
        (depth := depth + b) > MAX_DEPTH for b in brackets
    ):
        message = f"past the limit of {MAX_OVERRIDE_LENGTH} characters or {MAX_DEPTH} brackets deep"
        raise ProfileError([Problem(message, "Simplify it.", Source(f"override {written:.40}"))])
    try:
        with _parsing:
            return OverridesParser.create().parse_overrides([f"key={written}"])[0]
    except HydraException:
        return None


def _read(line: str, catalogue: Catalogue) -> Entry:
    source = Source(f"override {line:.200}")
    prefixed, equals, written = line.partition("=")
    key = prefixed.lstrip("+~").strip()
    if line.startswith("~") and key:
        return Entry(key, None, source)
    override = _parse(quoted_if_needed(f"key={written}").removeprefix("key="))
    if not equals or not key or override is None:
        remedy = "Write KEY=VALUE, and check the brackets and quotes."
        raise ProfileError([Problem("not an override", remedy, source)])
    if override.is_sweep_override():
        setting = catalogue.find(key)
        if setting and isinstance(setting.kind, ListOf):
            return Entry(key, written, source)
        remedy = f"For a list write {prefixed}=[a,b]; for text, quote it; to sweep, add --multirun."
        raise ProfileError([Problem("several values", remedy, source, key)])
    value: Any = override.value()
    # A float would lose its spelling, and 1.10 may be a name.
    return Entry(key, written if isinstance(value, float) and "(" not in written else value, source)
