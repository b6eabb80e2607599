"""The dynamic dimensions of a model's inputs: their names, and their sizes in generated inputs."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ortcfg.errors import ArgumentError
from ortcfg.model.description import NodeArg
from ortcfg.support.spelling import did_you_mean

# Exporters write these where a dimension has no name, so two that share one need not be equal.
_PLACEHOLDER = re.compile(r"[\W_]*|-1|none|null|unk|unknown|dyn|dynamic|any", re.IGNORECASE)
_SEQUENCE_LENGTH, _IMAGE_SIDE, _CHANNELS = 32, 224, 3


class Axis(NamedTuple):
    """A dynamic axis of one input."""

    node: NodeArg
    position: int

    @property
    def declared_name(self) -> str:
        """What the model calls it, which may be empty or a placeholder."""
        return str(self.node.shape[self.position] or "")

    @property
    def own_name(self) -> str:
        """The name that no other axis has, such as `image_2`."""
        return f"{self.node.name}_{self.position}"

    def name(self, given: Collection[str] = ()) -> str:
        """The name that it goes by, once the user has given sizes for these names."""
        if self.own_name in given or _PLACEHOLDER.fullmatch(self.declared_name):
            return self.own_name
        return self.declared_name


def dynamic_axes(nodes: Iterable[NodeArg]) -> Iterator[Axis]:
    """Every axis of these inputs that has no fixed size."""
    for node in nodes:
        for position, size in enumerate(node.shape):
            if not isinstance(size, int):
                yield Axis(node, position)


def accepted_names(nodes: Iterable[NodeArg]) -> set[str]:
    """Every NAME for which `shapes.NAME=` sizes an axis of these inputs."""
    return {name for axis in dynamic_axes(nodes) for name in (axis.declared_name, axis.own_name)}


def require_known(nodes: list[NodeArg], names: Iterable[str]) -> None:
    """Refuse a name that sizes no axis of these inputs."""
    accepted = accepted_names(nodes)
    for name in names:
        if name not in accepted:
            usual = dict.fromkeys(axis.name() for axis in dynamic_axes(nodes))
            listing = f"Its dynamic dimensions are: {', '.join(usual) or 'none'}."
            hint = f"{did_you_mean(name, usual)} {listing}".strip()
            raise ArgumentError(f"shapes.{name}: the model has no such dimension. {hint}")


def choose_sizes(
    nodes: list[NodeArg], given: Mapping[str, int], length: int = _SEQUENCE_LENGTH
) -> tuple[dict[str, int], dict[str, int]]:
    """The size of every dynamic dimension by name, and then those of them that were assumed.

    Args:
        nodes: The model's inputs.
        given: The sizes that the user chose.
        length: The size to assume for a sequence.
    """
    require_known(nodes, given)
    sizes: dict[str, int] = {}
    assumed = []
    for axis in dynamic_axes(nodes):
        name = axis.name(given)
        if name in given:
            sizes[name] = given[name]
        elif axis.declared_name in given:
            sizes[name] = given[axis.declared_name]
        elif name not in sizes:
            sizes[name] = _usual_size(axis, length)
            assumed.append(name)
    # A decoder's attention mask must cover the past tokens and the present ones.
    totals = [name for name in assumed if re.search(r"total|past.*\+", name)]
    past = [sizes[name] for name in sizes if "past" in name and name not in totals]
    present = [sizes[name] for name in sizes if "seq" in name and not re.search("past|total", name)]
    for name in totals:
        sizes[name] = (past[0] if past else 0) + (present[0] if present else 1)
    return sizes, {name: sizes[name] for name in assumed}


def _usual_size(axis: Axis, length: int) -> int:
    name, shape = axis.name().lower(), axis.node.shape
    if "past" in name:
        return 0
    if re.search("seq|len|time", name):
        return length
    if "batch" in name or axis.position == 0:
        return 1
    if len(shape) == 4:  # most likely a batch of images
        channels_last = shape[3] in (1, 3, 4) or re.match("c(hannels?)?$", str(shape[3]).lower())
        is_channels = "channel" in name or axis.position == (3 if channels_last else 1)
        return _CHANNELS if is_channels else _IMAGE_SIDE
    return length


def constant_sizes(nodes: list[NodeArg], feeds: Iterable[Mapping[str, Any]]) -> dict[str, int]:
    """The dimensions of these inputs that have the same size in all the feeds, by name."""
    seen: dict[str, set[int | None]] = {}
    for feed in feeds:
        for axis in dynamic_axes(node for node in nodes if node.name in feed):
            shape = _shape_of(feed[axis.node.name])
            size = shape[axis.position] if axis.position < len(shape) else None
            seen.setdefault(axis.name(), set()).add(size)
    return {name: size for name, (size, *others) in seen.items() if size is not None and not others}


def _shape_of(value: Any) -> tuple[int, ...]:
    try:
        return tuple(np.shape(value))
    except ValueError:  # a sequence of tensors that differ in shape
        return ()
