"""The two one-node models that ortcfg runs itself, written without the `onnx` package."""

import os

from ortcfg.model.description import ELEMENT_TYPES
from ortcfg.model.fields import (
    Attribute,
    Dimension,
    Graph,
    ModelProto,
    Node,
    OperatorSetId,
    SequenceType,
    Shape,
    TensorType,
    Type,
    ValueInfo,
)
from ortcfg.model.wire import field

_IR_VERSION, _OPSET = 8, 14
_INTEGER_ATTRIBUTE = 2  # AttributeProto.INT


def relu(dimension_name: str | None = None) -> bytes:
    """`y = Relu(x)` for one float, or for a row whose length has a name. Any provider loads it."""
    if dimension_name:
        shape = field(Shape.DIMENSION, field(Dimension.NAME, os.fsencode(dimension_name)))
    else:
        shape = field(Shape.DIMENSION, field(Dimension.SIZE, 1))
    floats = field(Type.TENSOR, _element("float") + field(TensorType.SHAPE, shape))
    node = field(Node.INPUT, b"x") + field(Node.OUTPUT, b"y") + field(Node.OP_TYPE, b"Relu")
    return _model(node, _port(Graph.INPUT, b"x", floats) + _port(Graph.OUTPUT, b"y", floats))


def empty_sequence(element: str) -> bytes:
    """`y = SequenceEmpty()`, for tensors of this element type."""
    dtype = (
        field(Attribute.NAME, b"dtype")
        + field(Attribute.INTEGER, ELEMENT_TYPES.index(element))
        + field(Attribute.TYPE, _INTEGER_ATTRIBUTE)
    )
    node = (
        field(Node.OUTPUT, b"y")
        + field(Node.OP_TYPE, b"SequenceEmpty")
        + field(Node.ATTRIBUTE, dtype)
    )
    tensor = field(Type.TENSOR, _element(element))
    sequence = field(Type.SEQUENCE, field(SequenceType.ELEMENT, tensor))
    return _model(node, _port(Graph.OUTPUT, b"y", sequence))


def _element(name: str) -> bytes:
    return field(TensorType.ELEMENT, ELEMENT_TYPES.index(name))


def _port(role: int, name: bytes, type_: bytes) -> bytes:
    return field(role, field(ValueInfo.NAME, name) + field(ValueInfo.TYPE, type_))


def _model(node: bytes, ports: bytes) -> bytes:
    graph = field(Graph.NODE, node) + field(Graph.NAME, b"ortcfg") + ports
    return (
        field(ModelProto.IR_VERSION, _IR_VERSION)
        + field(ModelProto.GRAPH, graph)
        + field(ModelProto.OPSET_IMPORT, field(OperatorSetId.VERSION, _OPSET))
    )
