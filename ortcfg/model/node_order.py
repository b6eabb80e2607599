"""Putting the nodes with the largest weights first in a cache entry, which lowers its load's peak.

As it loads, the runtime packs each weight again, in the order of the nodes in the file, and holds
three copies of it meanwhile. A decoder's largest weight comes last, when all the others are in
memory too. The runtime sorts the nodes for running, so it takes them in any order.
"""

from collections.abc import Mapping
from pathlib import Path

from ortcfg.model import wire
from ortcfg.model.fields import Attribute, Graph, ModelProto, Node

_LARGE_SHARE = 1 / 16  # of all the prepacked weights


def put_large_weights_first(path: Path, sizes: Mapping[bytes, int]) -> None:
    """Rewrite the model at this path, whose prepacked weights have these sizes."""
    least = sum(sizes.values()) * _LARGE_SHARE
    if large := {name: size for name, size in sizes.items() if size > least}:
        content = bytearray(path.read_bytes())
        for _, start, end in wire.spans(content, ModelProto.GRAPH, 0, len(content)):
            _sort_nodes(content, start, end, large)
        path.write_bytes(content)


def _sort_nodes(content: bytearray, start: int, end: int, large: Mapping[bytes, int]) -> None:
    """Nothing changes its length, so the graph between these positions is sorted in place."""
    nodes = list(wire.spans(content, Graph.NODE, start, end))
    for _, first, last in nodes:
        for _, opening, closing in wire.spans(content, Node.ATTRIBUTE, first, last):
            for _, *subgraph in wire.spans(content, Attribute.GRAPH, opening, closing):
                _sort_nodes(content, subgraph[0], subgraph[1], large)

    def weight_of(node: tuple[int, int, int]) -> int:
        inputs = wire.select(content, (Node.INPUT,), node[1], node[2])
        return max((large.get(bytes(name), 0) for name in inputs), default=0)

    ordered = b"".join(content[n[0] : n[2]] for n in sorted(nodes, key=weight_of, reverse=True))
    if nodes and len(ordered) == nodes[-1][2] - nodes[0][0]:  # No other field lies between them.
        content[nodes[0][0] : nodes[-1][2]] = ordered
