"""Inputs made from a model's signature, by the naming habits of common exporters."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ortcfg.errors import InputError
from ortcfg.model.description import NodeArg, numpy_name, split_type
from ortcfg.model.dimensions import choose_sizes, dynamic_axes

HOW_TO_SUPPLY = (
    "Set sizes with shapes.NAME=, or supply real inputs with inputs=FILE.npz, "
    "written by numpy.savez(FILE, INPUT_NAME=array)."
)
_SAMPLE_RATE = 16_000  # what nearly every speech model is trained on
_SAMPLE_RATE_NAME = re.compile(r"(^|[\W_])(sr|fs)($|[\W_])|sampl(e|ing)[\W_]?(rate|freq)")
_TRIAL_LENGTH = 8
_MOST_TRIAL_ELEMENTS = 2**22

# Takes a shape, and gives an array of it.
Draw = Callable[[list[int]], Any]


def trial_inputs(inputs: list[NodeArg]) -> dict[str, np.ndarray]:
    """Small inputs for one run inside a user's program. Raises `InputError` if there are none.

    No integer is drawn as 0, because the runtime does not survive every division by it.
    """
    nodes = [node for node in inputs if not node.type.startswith("optional")]
    shapes = shapes_of(nodes, choose_sizes(nodes, {}, _TRIAL_LENGTH)[0], {})
    if sum(map(math.prod, shapes.values())) > _MOST_TRIAL_ELEMENTS:
        raise InputError("The model's inputs are too large for a trial.")

    def fractions(shape: list[int]) -> np.ndarray:
        # Importing numpy.random would take longer than most trials. These spread evenly too.
        return (np.arange(1, math.prod(shape) + 1) * (math.sqrt(5) - 1) / 2 % 1).reshape(shape)

    length = sequence_length(nodes, shapes)
    return {n.name: made_up(n, shapes[n.name], length, fractions, np.ones) for n in nodes}


def shapes_of(
    nodes: list[NodeArg], sizes: Mapping[str, int], given: Mapping[str, int]
) -> dict[str, list[int]]:
    """Each input's shape, from the sizes that `choose_sizes` made of the `given` ones."""
    shapes = {node.name: list[Any](node.shape) for node in nodes}
    for axis in dynamic_axes(nodes):
        shapes[axis.node.name][axis.position] = sizes[axis.name(given)]
    return shapes


def sequence_length(nodes: list[NodeArg], shapes: Mapping[str, list[int]]) -> int:
    """What an input of lengths should hold: the first dynamic size after the batch's."""
    for axis in dynamic_axes(nodes):
        if axis.position > 0:
            return shapes[axis.node.name][axis.position]
    for shape in shapes.values():
        if len(shape) > 1:
            return shape[1]
    return 1


def made_up(
    node: NodeArg, shape: list[int], length: int, fractions: Draw, ids: Draw, bfloat16: Any = None
) -> np.ndarray:
    """Values for one input.

    Args:
        node: The input.
        shape: Its shape.
        length: What it holds if it is an input of lengths.
        fractions: Draws numbers from 0 to 1.
        ids: Draws whole numbers, such as tokens.
        bfloat16: That dtype, if the input has it and NumPy has been given it.
    """
    container, element = split_type(node.type)
    dtype = bfloat16 if element == "bfloat16" else numpy_name(element)
    if container != "tensor" or dtype is None:
        raise InputError(f"Cannot generate the input '{node.name}', a {node.type}. {HOW_TO_SUPPLY}")
    name = node.name.lower()
    values: Any
    if element == "string":
        values = np.array(["alpha", "beta", "gamma"])[np.array(fractions(shape) * 3, int)]
    elif _SAMPLE_RATE_NAME.search(name) and len(shape) <= 1:
        values = np.full(shape, _SAMPLE_RATE)
    elif re.search("mask|speed|scale|temperature", name):
        values = np.ones(shape)
    elif element == "bfloat16" or np.issubdtype(dtype, np.inexact):
        values = fractions(shape)
    elif element == "bool" or re.search("type_id|token_type|segment|speaker|^sid$", name):
        values = np.zeros(shape)
    elif "position" in name and shape:
        values = np.broadcast_to(np.arange(shape[-1]), shape)
    elif re.search(r"length|lens?$", name):
        values = np.full(shape, length)
    else:
        values = ids(shape)
    return np.array(values, dtype, order="C")
