"""Where the weights of a saved model lie in their files.

The runtime maps these places into memory without a check. From 1.28 to 1.31 it can put prepacked
weights where its kernels cannot read them. Such a model loads, and gives wrong numbers.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ortcfg.model import wire
from ortcfg.model.fields import Attribute, Graph, KeyValue, ModelProto, Node, Tensor
from ortcfg.model.source import Model

_PREPACKED_ALIGNMENT = 64  # bytes, which is what the runtime's allocator gives the kernels


class BadLayout(Exception):
    """The message says what is wrong with the weights."""


class Layout(NamedTuple):
    mapped_weights: int  # The runtime makes one memory mapping for each.
    prepacked: dict[bytes, int]  # the size of each weight that has such a form, by its name


def checked_layout(path: Path) -> Layout:
    """The layout of a model that the runtime has just saved. Raises `BadLayout`."""
    count, prepacked = 0, {}
    try:
        for tensor_name, place in _external_places(Model(path)):
            count += 1
            name, start = place["location"], int(place.get("offset", 0))
            end, size = start + int(place.get("length", 0)), os.path.getsize(path.parent / name)
            packed = list(_prepacked_ranges(place))
            if max([end, *(packed_end for _, packed_end in packed)]) > size:
                raise BadLayout(f"its weights reach past the end of '{name}'")
            if any(packed_start % _PREPACKED_ALIGNMENT for packed_start, _ in packed):
                raise BadLayout("its prepacked weights are not aligned")
            if packed:
                prepacked[tensor_name] = end - start
    except (wire.Malformed, KeyError, ValueError, FileNotFoundError) as error:
        raise BadLayout(f"its weights cannot be found ({error!r})") from None
    return Layout(count, prepacked)


def _external_places(model: Model) -> Iterator[tuple[bytes, dict[str, str]]]:
    with model.content() as content:
        graphs: list[tuple[wire.Buffer, tuple[int, ...]]] = [(content, (ModelProto.GRAPH,))]
        while graphs:
            buffer, to_graph = graphs.pop()
            for tensor in wire.select(buffer, (*to_graph, Graph.INITIALIZER)):
                if place := dict(map(_key_and_value, wire.select(tensor, (Tensor.EXTERNAL_DATA,)))):
                    yield b"".join(wire.select(tensor, (Tensor.NAME,))), place
            for node in wire.select(buffer, (*to_graph, Graph.NODE)):
                if b"location" in node:  # Searching a node is far quicker than parsing it.
                    graphs.append((node, (Node.ATTRIBUTE, Attribute.GRAPH)))


def _key_and_value(pair: bytes) -> tuple[str, str]:
    key, value = (b"".join(wire.select(pair, (n,))) for n in (KeyValue.KEY, KeyValue.VALUE))
    return os.fsdecode(key), os.fsdecode(value)


def _prepacked_ranges(place: dict[str, str]) -> Iterator[tuple[int, int]]:
    """Each such entry reads `KERNEL|START;LENGTH;CHECKSUM|START;LENGTH;CHECKSUM...`."""
    for key, value in place.items():
        if key.startswith("prepacked"):
            for part in value.split("|")[1:]:
                start, length = map(int, part.split(";")[:2])
                if length:
                    yield start, start + length
