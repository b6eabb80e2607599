"""Refusing YAML that would cost too much, before anything is built from it."""

import yaml

from ortcfg.errors import Problem, ProfileError, Source
from ortcfg.settings.entries import MAX_DEPTH

MAX_VALUES = 10_000


def check_size_limits(text: str, origin: str) -> None:
    """Count values and depth as they would be with every alias expanded."""
    count = 0
    anchors: dict[str | None, tuple[int, int]] = {}  # values and height
    open_nodes: list[tuple[str | None, int]] = []  # anchor, and the count before it
    heights = [0]
    for event in yaml.parse(text, yaml.CSafeLoader):
        message = None
        if isinstance(event, yaml.CollectionStartEvent):
            anchors.pop(event.anchor, None)
            open_nodes.append((event.anchor, count))
            heights.append(0)
            count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_nodes.pop()
            anchors[anchor] = count - before, heights.pop() + 1
            heights[-1] = max(heights[-1], anchors[anchor][1])
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = 1, 0
            count += 1
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                message = f"the alias *{event.anchor} is undefined, or inside its own anchor"
            values, height = anchors.get(event.anchor, (0, 0))
            count, heights[-1] = count + values, max(heights[-1], height)
        if count > MAX_VALUES:
            message = f"more than the limit of {MAX_VALUES} values, with aliases expanded"
        if len(open_nodes) + heights[-1] > MAX_DEPTH:
            message = f"nested deeper than the limit of {MAX_DEPTH}"
        if message:
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise ProfileError([Problem(message, "Simplify the file.", Source(origin, line))])
