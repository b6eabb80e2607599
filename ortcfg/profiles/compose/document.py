"""One profile file, read into entries that know their lines.

Scalars stay as they were written, for each setting's kind to read. YAML's own typing would
make 010 eight, and 1:30 ninety.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ortcfg.errors import FileError, Problem, ProfileError, Source
from ortcfg.profiles.compose.limits import check_size_limits
from ortcfg.profiles.files import MAX_FILE_BYTES
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.entries import Entry, duplicates
from ortcfg.settings.kinds import FLAG
from ortcfg.support.files import read_text

_TAG = "tag:yaml.org,2002:"
_DATA_TAGS = {_TAG + name for name in "null bool int float str timestamp value seq map".split()}


class Document(NamedTuple):
    path: Path
    text: str
    defaults: list[Entry]  # the items of its defaults list
    entries: list[Entry]
    problems: list[Problem]


def read_document(path: Path) -> Document:
    """Raises if the file cannot be read as YAML. Lesser faults are listed in the result."""
    try:
        text = read_text(path, MAX_FILE_BYTES)
        check_size_limits(text, str(path))
        roots = [node for node in yaml.compose_all(text, yaml.CSafeLoader) if not _is_null(node)]
    except FileError as error:
        problem = Problem("cannot be read", str(error), Source(str(path), 1))
        raise ProfileError([problem]) from None
    except yaml.YAMLError as error:
        raise ProfileError([_syntax_problem(error, text, str(path))]) from None
    reader = _Reader(str(path))
    if len(roots) > 1:
        reader.fail(roots[1], "a second YAML document", "Keep one profile in a file.")
    if roots and not isinstance(roots[0], yaml.MappingNode):
        reader.fail(roots[0], "expected keys and values", "Write 'key: value', with the space.")
    entries = list(reader.entries("", roots[0])) if roots else []
    problems = [*reader.problems, *duplicates(entries)]
    settings = [entry for entry in entries if entry.key != "defaults"]
    return Document(path, text, _defaults(entries), settings, problems)


def _defaults(entries: list[Entry]) -> list[Entry]:
    return [
        entry._replace(value=item)
        for entry in entries
        if entry.key == "defaults" and entry.value is not None
        for item in (entry.value if isinstance(entry.value, list) else [entry.value])
    ]


def _is_null(node: yaml.Node) -> bool:
    return bool(node.tag == f"{_TAG}null")


def _syntax_problem(error: yaml.YAMLError, text: str, origin: str) -> Problem:
    mark = getattr(error, "problem_mark", None)
    line = mark.line if mark else 0
    if re.match(r"[ -]*\t", "".join(text.splitlines()[line : line + 1])):
        return Problem("indented with a tab", "Use spaces.", Source(origin, line + 1))
    if pasted := re.search("[:-]\xa0|^ *\xa0", text, re.MULTILINE):
        source = Source(origin, text.count("\n", 0, pasted.end()) + 1)
        return Problem("has a non-breaking space", "Type a plain one.", source)
    words = (getattr(error, name, None) for name in ("context", "problem", "reason"))
    message = f"not valid YAML: {', '.join(filter(None, words))}"
    return Problem(message, "Check the quotes and indentation.", Source(origin, line + 1))


class _Reader:
    def __init__(self, origin: str) -> None:
        self.origin = origin
        self.problems: list[Problem] = []

    def source(self, node: yaml.Node) -> Source:
        return Source(self.origin, node.start_mark.line + 1)

    def fail(self, node: yaml.Node, message: str, remedy: str) -> None:
        raise ProfileError([Problem(message, remedy, self.source(node))])

    def entries(self, prefix: str, mapping: yaml.Node) -> Iterator[Entry]:
        for name, node in self.pairs(mapping, prefix):
            key = CATALOGUE.canonical(prefix + name.value)
            is_mapping = isinstance(node, yaml.MappingNode) and node.value
            if is_mapping and not CATALOGUE.is_leaf(key) and key != "defaults":
                yield from self.entries(f"{key}.", node)
            elif key not in CATALOGUE.sections or node.value:  # a bare heading sets nothing
                yield Entry(key, self.value(node), self.source(name))

    def pairs(self, mapping: yaml.Node, prefix: str = "") -> list[tuple[yaml.Node, yaml.Node]]:
        """A mapping's keys and values, with `<<` merged in."""
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        own = []
        for name, node in mapping.value:
            if not isinstance(name, yaml.ScalarNode):
                self.fail(name, "a key must be text", "Check the brackets.")
            if name.tag != f"{_TAG}merge":
                own.append((name, node))
                continue
            for other in reversed(node.value) if isinstance(node, yaml.SequenceNode) else [node]:
                if not isinstance(other, yaml.MappingNode):
                    self.fail(name, "<< takes mappings", "Give it the alias of a mapping.")
                merged |= {pair[0].value: pair for pair in self.pairs(other, prefix)}
        self.problems += duplicates(Entry(prefix + n.value, None, self.source(n)) for n, _ in own)
        return list((merged | {pair[0].value: pair for pair in own}).values())

    def value(self, node: yaml.Node) -> Any:
        if node.tag not in _DATA_TAGS:
            self.fail(node, f"the tag {node.tag} is not data", "Remove the tag.")
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return {name.value: self.value(item) for name, item in self.pairs(node)}
        if node.tag == f"{_TAG}bool" and re.fullmatch("(?i)true|false|on|off|yes|no", node.value):
            return FLAG.parse(node.value)
        if node.tag == f"{_TAG}int" and re.fullmatch(r"0|-?[1-9][0-9]{0,30}", node.value):
            return int(node.value)
        return None if _is_null(node) else node.value
