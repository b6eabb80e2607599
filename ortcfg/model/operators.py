"""The nodes of a model's graph, read from its file without a runtime."""

import os
from typing import NamedTuple

from ortcfg.model import wire
from ortcfg.model.fields import Attribute, Graph, ModelProto, Node
from ortcfg.model.source import Model


class GraphNode(NamedTuple):
    type: str
    domain: str  # empty for ONNX's own operators


def nodes_of(model: Model) -> list[GraphNode]:
    """Those of the graph and of its subgraphs. There are none if it is not an ONNX protobuf."""
    nodes = []
    with model.content() as content:
        try:
            waiting = list(wire.select(content, (ModelProto.GRAPH, Graph.NODE)))
            while waiting:
                node = waiting.pop()
                waiting += wire.select(node, (Node.ATTRIBUTE, Attribute.GRAPH, Graph.NODE))
                texts = (b"".join(wire.select(node, (n,))) for n in (Node.OP_TYPE, Node.DOMAIN))
                nodes.append(GraphNode(*map(os.fsdecode, texts)))
        except wire.Malformed:
            return []
    return nodes
