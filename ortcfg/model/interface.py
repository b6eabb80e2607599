"""What a program can ask of a model, read from its file without a runtime."""

import os
from typing import NamedTuple

from ortcfg.model import wire
from ortcfg.model.description import ELEMENT_TYPES
from ortcfg.model.fields import (
    Dimension,
    Graph,
    KeyValue,
    ModelProto,
    SequenceType,
    Shape,
    Tensor,
    TensorType,
    Type,
    ValueInfo,
)
from ortcfg.model.source import Model

_LARGEST_SIZE = 2**63  # A negative size, which some exporters write for "any", reads as more.


class Port(NamedTuple):
    """An input or output."""

    name: str
    type: str
    shape: tuple[int | None, ...]  # It has None for any size, and is empty if the rank is unknown.

    def __str__(self) -> str:
        sizes = ",".join("?" if size is None else str(size) for size in self.shape)
        return f"{self.name} ({self.type}[{sizes}])"


class Interface(NamedTuple):
    inputs: list[Port]  # without those that have an initializer
    outputs: list[Port]
    metadata: dict[str, str]


def interface_of(model: Model) -> Interface | None:
    """None if the model is not an ONNX protobuf."""
    try:
        with model.content() as content:
            inputs, outputs = (
                list(map(_port, wire.select(content, (ModelProto.GRAPH, field))))
                for field in (Graph.INPUT, Graph.OUTPUT)
            )
            names = wire.select(content, (ModelProto.GRAPH, Graph.INITIALIZER, Tensor.NAME))
            weights = set(map(os.fsdecode, names))
            metadata = {
                _text(pair, KeyValue.KEY): _text(pair, KeyValue.VALUE)
                for pair in wire.select(content, (ModelProto.METADATA_PROPS,))
            }
    except wire.Malformed:
        return None
    required = [port for port in inputs if port.name not in weights]
    return Interface(required, outputs, metadata) if outputs else None


def _text(message: bytes, field: int) -> str:
    return os.fsdecode(b"".join(wire.select(message, (field,))))


def _port(value: bytes) -> Port:
    name = _text(value, ValueInfo.NAME)
    for container, path in (
        ("", (Type.TENSOR,)),
        ("sequence of ", (Type.SEQUENCE, SequenceType.ELEMENT, Type.TENSOR)),
    ):
        for tensor in wire.select(value, (ValueInfo.TYPE, *path)):
            number = wire.number_in(tensor, TensorType.ELEMENT) or 0
            element = ELEMENT_TYPES[number] if number < len(ELEMENT_TYPES) else f"type {number}"
            dimensions = wire.select(tensor, (TensorType.SHAPE, Shape.DIMENSION))
            return Port(name, container + element, tuple(map(_size, dimensions)))
    return Port(name, f"other {b''.join(wire.select(value, (ValueInfo.TYPE,))).hex()}", ())


def _size(dimension: bytes) -> int | None:
    size = wire.number_in(dimension, Dimension.SIZE)
    return size if size is not None and size < _LARGEST_SIZE else None
