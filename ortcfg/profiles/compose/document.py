"""One profile file, read into entries that know their lines.

Scalars stay as they were written, for each setting's kind to read. YAML's own typing would
make 010 eight, and 1:30 ninety.
"""

import base64
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import yaml

from ortcfg.errors import FileError, Problem, ProfileError, Source
from ortcfg.profiles.compose.limits import YamlSize, check_key_length
from ortcfg.profiles.files import MAX_FILE_BYTES
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.entries import Entry, duplicates
from ortcfg.settings.kinds import FLAG
from ortcfg.support.files import read_text

_TAG = "tag:yaml.org,2002:"
_DATA_TAGS = {
    _TAG + name for name in "null bool int float str binary timestamp value seq map".split()
}
_BOOLEAN = re.compile("true|false|on|off|yes|no", re.IGNORECASE | re.ASCII)
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,2047}")  # Python refuses to read a much longer one.


class Document(NamedTuple):
    path: Path
    text: str
    defaults: list[Entry]  # the items of its defaults list
    entries: list[Entry]
    problems: list[Problem]


class _Pair(NamedTuple):
    name: str
    node: yaml.Node
    source: Source


def read_document(path: Path, size: YamlSize | None = None) -> Document:
    """Read a profile file. Raises if it is not YAML, and lists lesser faults in the result.

    Args:
        path: The file.
        size: The size of the files already read for the same profile, to which this one adds.
    """
    try:
        text = read_text(path, MAX_FILE_BYTES)
    except FileError as error:
        problem = Problem("cannot be read", str(error), Source(str(path), 1))
        raise ProfileError([problem]) from None
    reader = _Reader(str(path))
    root = reader.parse(text, size or YamlSize())
    if root is None:
        return Document(path, text, [], [], [])
    if not isinstance(root, yaml.MappingNode):
        reader.fail(root, "expected keys and values", "Write 'key: value', with the space.")
    entries = list(reader.entries("", root))
    problems = [*reader.problems, *duplicates(entries)]
    settings = [entry for entry in entries if entry.key != "defaults"]
    return Document(path, text, _defaults(entries), settings, problems)


def read_value(text: str, size: YamlSize) -> Any:
    """Read YAML that is not a file, by the rules for a value in a file.

    Args:
        text: The YAML.
        size: The size of the YAML already read for the same profile, to which this adds.
    """
    reader = _Reader("YAML text")
    root = reader.parse(text, size)
    value = None if root is None else reader.value(root)
    if reader.problems:
        raise ProfileError(reader.problems)
    return value


def _defaults(entries: list[Entry]) -> list[Entry]:
    """One entry for each item of the defaults list."""
    for entry in entries:
        if entry.key == "defaults" and entry.value is not None:
            items = entry.value if isinstance(entry.value, list) else [entry.value]
            return [entry._replace(value=item) for item in items]
    return []


def _is_null(node: yaml.Node) -> bool:
    return bool(node.tag == f"{_TAG}null")


def _syntax_problem(error: yaml.YAMLError, text: str, origin: str) -> Problem:
    """The parser's complaint, or its cause if that is a character which nobody can see."""
    mark = getattr(error, "problem_mark", None)
    index = mark.line if mark else 0
    lines = text.splitlines()
    if index < len(lines) and re.match(r"[ -]*\t", lines[index]):
        return Problem("indented with a tab", "Indent with spaces.", Source(origin, index + 1))
    if pasted := re.search("[:-]\xa0|^ *\xa0", text, re.MULTILINE):
        source = Source(origin, text.count("\n", 0, pasted.end()) + 1)
        return Problem("has a non-breaking space", "Type a plain space in its place.", source)
    words = (getattr(error, name, None) for name in ("context", "problem", "reason"))
    message = f"not valid YAML: {', '.join(filter(None, words))}"
    return Problem(message, "Check the quotes and indentation.", Source(origin, index + 1))


class _Reader:
    """Turns the YAML nodes of one text into entries and plain values."""

    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.problems: list[Problem] = []

    def source(self, node: yaml.Node) -> Source:
        return Source(self.origin, node.start_mark.line + 1)

    def fail(self, node: yaml.Node, message: str, remedy: str) -> NoReturn:
        raise ProfileError([Problem(message, remedy, self.source(node))])

    def parse(self, text: str, size: YamlSize) -> yaml.Node | None:
        """The root node, or None if the text is empty."""
        try:
            size.add(text, self.origin)
            documents = list(yaml.compose_all(text, yaml.CSafeLoader))
        except yaml.YAMLError as error:
            raise ProfileError([_syntax_problem(error, text, self.origin)]) from None
        except UnicodeDecodeError:  # libyaml lets a tag's %-escapes spell any bytes.
            problem = Problem("has a tag that is not UTF-8", "Remove the tag.", Source(self.origin))
            raise ProfileError([problem]) from None
        roots: list[yaml.Node] = [root for root in documents if not _is_null(root)]
        if len(roots) > 1:
            self.fail(roots[1], "a second YAML document", "Keep one profile in a file.")
        return roots[0] if roots else None

    def entries(self, prefix: str, mapping: yaml.Node) -> Iterator[Entry]:
        for name, node, source in self.pairs(mapping, prefix):
            key = CATALOGUE.canonical(prefix + name)
            has_keys = isinstance(node, yaml.MappingNode) and bool(node.value)
            is_bare_heading = CATALOGUE.is_section(key) and not node.value
            if has_keys and not CATALOGUE.is_leaf(key) and key != "defaults":
                yield from self.entries(f"{key}.", node)
            elif not is_bare_heading:
                yield Entry(key, self.value(node), source)

    def pairs(self, mapping: yaml.Node, prefix: str = "") -> list[_Pair]:
        """A mapping's keys and values. Its own keys win over those that `<<` merges in."""
        merged: list[_Pair] = []
        own: list[_Pair] = []
        for key, node in mapping.value:
            if not isinstance(key, yaml.ScalarNode):
                self.fail(key, "a key must be text", "Check the brackets.")
            if key.tag == f"{_TAG}merge":
                merged += self.merged_pairs(key, node, prefix)
            else:
                pair = _Pair(self.text(key), node, self.source(key))
                check_key_length(prefix + pair.name, pair.source)
                own.append(pair)
        self.problems += duplicates(Entry(prefix + pair.name, None, pair.source) for pair in own)
        last_by_name = {pair.name: pair for pair in merged + own}
        return list(last_by_name.values())

    def merged_pairs(self, key: yaml.Node, node: yaml.Node, prefix: str) -> Iterator[_Pair]:
        """What one `<<` brings. YAML lets the first mapping of a list win, so that comes last."""
        mappings = node.value if isinstance(node, yaml.SequenceNode) else [node]
        for mapping in reversed(mappings):
            if not isinstance(mapping, yaml.MappingNode):
                self.fail(key, "<< takes mappings", "Give it the alias of a mapping.")
            yield from self.pairs(mapping, prefix)

    def value(self, node: yaml.Node) -> Any:
        if node.tag not in _DATA_TAGS:
            self.fail(node, f"the tag {node.tag} is not data", "Remove the tag.")
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return {pair.name: self.value(pair.node) for pair in self.pairs(node)}
        if node.tag == f"{_TAG}bool" and _BOOLEAN.fullmatch(node.value):
            return FLAG.parse(node.value)
        if node.tag == f"{_TAG}int" and _PLAIN_INTEGER.fullmatch(node.value):
            return int(node.value)
        return None if _is_null(node) else self.text(node)

    def text(self, scalar: yaml.Node) -> str:
        """A scalar as it was written. `!!binary` is how a file name that is not UTF-8 is saved."""
        if scalar.tag != f"{_TAG}binary":
            return str(scalar.value)
        try:
            return base64.b64decode(scalar.value).decode("utf-8", "surrogatepass")
        except ValueError:
            self.fail(scalar, "this !!binary value is not text", "Write the text in quotes.")
