"""Command-line overrides, read with Hydra's grammar."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from ortcfg.errors import Problem, ProfileError, Source
from ortcfg.profiles.compose.hydra_keys import is_for_hydra as is_for_hydra
from ortcfg.profiles.compose.hydra_versions import extends_a_list
from ortcfg.profiles.compose.limits import check_key_length, has_deep_brackets
from ortcfg.profiles.files import GROUP, checked_name_or_path
from ortcfg.settings.catalogue import Catalogue
from ortcfg.settings.entries import MAX_DEPTH, Entry, check_unknown_key_count, flatten
from ortcfg.settings.kinds import ListOf
from ortcfg.support.locks import Lock

MAX_OVERRIDE_LENGTH = 8192

# A word that Hydra's grammar would refuse unquoted, such as modèle.onnx or cpu:0;gpu:0.
_AWKWARD_WORD = re.compile(
    r"""
    (?<![^\[,])                        # It starts the value or an item of a list,
    [^\[\]{},'"]*                      # has no bracket, comma or quote,
    [^\w\s\[\]{},'"/:.@+$%*?|\\-]      # and has a character that Hydra takes only in quotes.
    [^\[\]{},'"]*
    """,
    re.ASCII | re.VERBOSE,
)
_QUOTED_OR_UNC_PREFIX = re.compile(
    r"""
    (?P<quoted> '(?:\\.|[^\\'])*' | "(?:\\.|[^\\"])*" | \$\{[^}]*\} )
    | (?: ^ | (?<=[\[(,]) | (?<=\w\w:) )  # A value, an item or a mapping's value (not C:) starts
      \s* \\\\ (?!\\)                     # with exactly two backslashes.
    """,
    re.VERBOSE,
)
_parsing = Lock()  # The parser fills shared tables as it goes, so threads must take turns.


class Overrides(NamedTuple):
    profiles: list[str] | None  # None if no override names a profile
    entries: list[Entry]


def read_overrides(lines: Iterable[str], catalogue: Catalogue) -> Overrides:
    """Sort overrides into the profiles that they name and the entries that they set.

    Args:
        lines: Overrides such as `+profile=latency`, `KEY=VALUE` and `~KEY`.
        catalogue: The keys that may be set.
    """
    profiles: list[str] | None = None
    entries = []
    for line in lines:
        key, value, source = _read(line, catalogue)
        if key != GROUP:
            entries += flatten(key, value, source, catalogue)
        elif profiles and line.startswith("+"):
            profiles += _profile_names(value, source)
        else:
            profiles = _profile_names(value, source)
    check_unknown_key_count(entries, catalogue)
    return Overrides(profiles, entries)


def quoted_if_needed(line: str) -> str:
    """The override in a form that Hydra parses, so that users need not quote paths and lists."""
    key, equals, written = line.partition("=")
    if not equals:
        return line
    if _parse(written):
        return f"{key}={_with_unc_prefixes_escaped(written)}"
    by_word = _AWKWARD_WORD.sub(lambda word: _quoted(word[0].strip()), written)
    if _parse(by_word) or written.startswith(("[", "{", "'", '"')):
        return f"{key}={_with_unc_prefixes_escaped(by_word)}"
    return f"{key}={_quoted(written)}"


def _with_unc_prefixes_escaped(written: str) -> str:
    r"""Outside quotes, Hydra would take the start of \\server\share for one escaped backslash."""
    return _QUOTED_OR_UNC_PREFIX.sub(lambda found: found["quoted"] or found[0] + r"\\", written)


def _profile_names(value: Any, source: Source) -> list[str]:
    if value is None:
        return []
    names = value if isinstance(value, list) else [value]
    return [checked_name_or_path(str(name), source) for name in names]


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


@lru_cache(maxsize=256)  # A command reads its overrides several times, and the parser is slow.
def _parse(written: str) -> Override | None:
    """The override that has this value, or None if Hydra cannot read it."""
    if len(written) > MAX_OVERRIDE_LENGTH or has_deep_brackets(written):
        message = f"past the limit of {MAX_OVERRIDE_LENGTH} characters or {MAX_DEPTH} brackets deep"
        remedy = "Write a shorter or flatter value."
        raise ProfileError([Problem(message, remedy, Source(f"override {written:.40}"))])
    try:
        with _parsing:
            return OverridesParser.create().parse_overrides([f"key={written}"])[0]
    except (HydraException, RecursionError, ValueError):  # int() refuses thousands of digits.
        return None


def _read(line: str, catalogue: Catalogue) -> Entry:
    if not isinstance(line, str):
        problem = Problem(
            "not text", "Write 'KEY=VALUE'.", Source(f"override {type(line).__name__}")
        )
        raise ProfileError([problem])
    source = Source(f"override {line:.200}")
    prefixed_key, equals, written = line.partition("=")
    key = prefixed_key.lstrip("+~").strip()
    check_key_length(key, source)
    if line.startswith("~") and key:
        return Entry(key, None, source)
    override = _parse(quoted_if_needed(f"key={written}").removeprefix("key="))
    if not equals or not key or override is None:
        remedy = "Write KEY=VALUE, and check the brackets and quotes."
        raise ProfileError([Problem("not an override", remedy, source)])
    if extends_a_list(override):
        remedy = f"Write all of it: {prefixed_key}=[a,b]."
        raise ProfileError([Problem("a list is replaced whole", remedy, source, key)])
    if override.is_sweep_override():
        setting = catalogue.find(key)
        if setting and isinstance(setting.kind, ListOf):
            return Entry(key, written, source)  # The kind splits a,b by itself.
        remedy = (
            f"For a list write {prefixed_key}=[a,b]; for text, quote it; to sweep, add --multirun."
        )
        raise ProfileError([Problem("several values", remedy, source, key)])
    value: Any = override.value()
    is_function_call = "(" in written
    if isinstance(value, float) and not is_function_call:
        value = written  # As a float, a name such as 1.10 would lose its spelling.
    return Entry(key, value, source)
