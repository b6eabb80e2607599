"""Finding the operators that draw other random numbers in every process."""

from ortcfg.model import wire
from ortcfg.model.fields import Attribute, Function, Graph, ModelProto, Node
from ortcfg.model.source import Model

_RANDOM_OPERATORS = (
    b"Bernoulli",
    b"Multinomial",
    b"RandomNormal",
    b"RandomNormalLike",
    b"RandomUniform",
    b"RandomUniformLike",
)


def unseeded_operators(model: Model) -> list[str]:
    """The types of the random nodes that have no seed, in any subgraph or function."""
    found: set[bytes] = set()
    try:
        nodes = _nodes_that_may_be_random(model)
        while nodes:
            node = nodes.pop()
            nodes += wire.select(node, (Node.ATTRIBUTE, Attribute.GRAPH, Graph.NODE))
            if b"seed" not in wire.select(node, (Node.ATTRIBUTE, Attribute.NAME)):
                found.update(wire.select(node, (Node.OP_TYPE,)))
    except wire.Malformed:
        return []  # It is a .ort model, or loading it will say what is wrong.
    return [name.decode() for name in _RANDOM_OPERATORS if name in found]


def _nodes_that_may_be_random(model: Model) -> list[bytes]:
    """Searching a node's bytes is far quicker than parsing them."""
    with model.content() as content:
        return [
            node
            for path in ((ModelProto.GRAPH, Graph.NODE), (ModelProto.FUNCTIONS, Function.NODE))
            for node in wire.select(content, path)
            if any(name in node for name in _RANDOM_OPERATORS)
        ]
