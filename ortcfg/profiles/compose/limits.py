"""Refusing input that would cost too much, before anything is built from it."""

from dataclasses import dataclass

import yaml

from ortcfg.errors import Problem, ProfileError, Source
from ortcfg.settings.entries import MAX_DEPTH
from ortcfg.settings.kinds import MAX_TEXT_BYTES

MAX_VALUES = 10_000
MAX_CHARACTERS = 1024 * 1024


@dataclass
class _Extent:
    """The size of one YAML node, with its aliases expanded."""

    values: int = 1
    characters: int = 0
    levels: int = 0  # of lists and mappings, counting the node itself

    def include(self, child: "_Extent") -> None:
        self.values += child.values
        self.characters += child.characters
        self.levels = max(self.levels, child.levels + 1)


class YamlSize:
    """The size of all the YAML that one profile has read, with every alias expanded."""

    def __init__(self) -> None:
        self._values = 0
        self._characters = 0

    def add(self, text: str, origin: str) -> None:
        """Count a text in, and raise at the line where a limit is passed.

        Args:
            text: The YAML.
            origin: What to call it in an error.
        """
        anchors: dict[str | None, _Extent] = {}
        unclosed: list[tuple[str | None, _Extent]] = []  # each with its anchor, outermost first
        for event in yaml.parse(text, yaml.CSafeLoader):
            source = Source(origin, event.start_mark.line + 1 if event.start_mark else 1)
            if isinstance(event, yaml.CollectionStartEvent):
                node = _Extent(levels=1)
                self._count(node, len(unclosed), source)
                anchors.pop(event.anchor, None)
                unclosed.append((event.anchor, node))
                continue
            if isinstance(event, yaml.CollectionEndEvent):
                anchor, node = unclosed.pop()
                anchors[anchor] = node
            elif isinstance(event, yaml.ScalarEvent):
                node = anchors[event.anchor] = _Extent(characters=len(event.value))
                self._count(node, len(unclosed), source)
            elif isinstance(event, yaml.AliasEvent):
                if event.anchor not in anchors:
                    message = f"the alias *{event.anchor} is undefined, or inside its own anchor"
                    remedy = f"Mark an earlier value with &{event.anchor}, or quote the text."
                    raise ProfileError([Problem(message, remedy, source)])
                node = anchors[event.anchor]
                self._count(node, len(unclosed), source)
            else:
                continue
            if unclosed:
                _, parent = unclosed[-1]
                parent.include(node)

    def _count(self, node: _Extent, depth: int, source: Source) -> None:
        self._values += node.values
        self._characters += node.characters
        counted = "with aliases expanded and inherited files included"
        if depth + node.levels > MAX_DEPTH:
            message = f"nested deeper than the limit of {MAX_DEPTH}"
            remedy = "Check the brackets and the indentation."
        elif self._values > MAX_VALUES:
            message = f"more than the limit of {MAX_VALUES} values, {counted}"
            remedy = "Use fewer values or aliases."
        elif self._characters > MAX_CHARACTERS:
            message = f"more than the limit of {MAX_CHARACTERS} characters, {counted}"
            remedy = "Use shorter texts, or fewer aliases of them."
        else:
            return
        raise ProfileError([Problem(message, remedy, source)])


def check_key_length(key: str, source: Source) -> None:
    """Refuse a long key at once, since every key nested under it would repeat it."""
    if len(key) > MAX_TEXT_BYTES:
        message = f"the key {key:.40}... is longer than the limit of {MAX_TEXT_BYTES} bytes"
        raise ProfileError([Problem(message, "Write a shorter key.", source)])


def has_deep_brackets(text: str) -> bool:
    """Whether brackets nest past the limit. Hydra's and OmegaConf's parsers recurse on them."""
    depth = 0
    for character in text:
        if character in "[{(":
            depth += 1
        elif character in "]})" and depth > 0:
            depth -= 1
        if depth > MAX_DEPTH:
            return True
    return False
