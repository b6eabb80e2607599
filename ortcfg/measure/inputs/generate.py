"""Made-up inputs that a model accepts, for measuring it."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ortcfg.backends.capi.conversion import load_bfloat16
from ortcfg.errors import ArgumentError, InputError, OrtError
from ortcfg.measure.inputs.arrays import Feed
from ortcfg.model.description import NodeArg, numpy_name
from ortcfg.model.dimensions import choose_sizes
from ortcfg.model.made_up import HOW_TO_SUPPLY, made_up, sequence_length, shapes_of
from ortcfg.recording.layout import Input
from ortcfg.recording.values import element_count
from ortcfg.session.session import Session

MAX_ELEMENTS = 2**29

# A signature does not say how large a vocabulary is, so smaller ids are tried in turn.
_ID_LIMITS = (100, 2, 1)
_SAFE_ID_LIMIT = 2  # for a replay, which has only one try
_ONNX_NAMES = {"float32": "float", "float64": "double", "str": "string"}
# A vector this short is a few scalars in one input, such as a voice's speed and noise.
_MOST_SCALARS = 4


class Generated(NamedTuple):
    feed: Feed
    shapes: dict[str, int]  # the size of every dynamic dimension
    assumed: dict[str, int]  # those of them that the user did not give
    outputs: list[Any]
    notes: list[str]  # a sentence for each scalar that was made up


def required_inputs(session: Session) -> list[NodeArg]:
    """The session's inputs that every call must have."""
    return [node for node in session.get_inputs() if not node.type.startswith("optional")]


def run_generated(session: Session, shapes: Mapping[str, int], seed: int) -> Generated:
    """Make inputs that the session accepts, and run it on them.

    Args:
        session: The open model.
        shapes: Sizes of dynamic dimensions, by name. The rest get usual sizes.
        seed: Seeds the random values.
    """
    nodes = required_inputs(session)
    sizes, assumed = choose_sizes(nodes, shapes)
    input_shapes = shapes_of(nodes, sizes, shapes)
    if sum(map(math.prod, input_shapes.values())) > MAX_ELEMENTS:
        raise ArgumentError(f"The sizes {sizes} pass the limit of {MAX_ELEMENTS} generated values.")
    length = sequence_length(nodes, input_shapes)
    failures = []
    for id_limit in _ID_LIMITS:
        random = np.random.default_rng(seed)
        feed = {
            node.name: _values(node, input_shapes[node.name], length, random, id_limit)
            for node in nodes
        }
        try:
            return Generated(feed, sizes, assumed, session.run(None, feed), _scalar_notes(feed))
        except OrtError as error:
            failures.append(error)
    raise InputError(
        f"The model refused generated inputs of sizes {sizes}: {failures[0]}\n{HOW_TO_SUPPLY}"
    )


def can_generate(inputs: Sequence[Input]) -> bool:
    """Whether `generate_like` can make values for these recorded inputs."""
    is_too_large = element_count(inputs) > MAX_ELEMENTS
    return not is_too_large and all(numpy_name(_element_type(item)) for item in inputs)


def generate_like(item: Input, inputs: Sequence[Input], seed: int) -> np.ndarray:
    """Values of the type and shape of this one among a recorded call's inputs."""
    random = np.random.default_rng(seed)
    length = next((each.shape[1] for each in inputs if len(each.shape) > 1), 1)
    node = NodeArg(item.name, f"tensor({_element_type(item)})", list[Any](item.shape))
    return _values(node, item.shape, length, random, _SAFE_ID_LIMIT)


def _element_type(recorded: Input) -> str:
    return _ONNX_NAMES.get(recorded.type, recorded.type)


def _values(
    node: NodeArg, shape: list[int], length: int, random: np.random.Generator, id_limit: int
) -> np.ndarray:
    bfloat16 = load_bfloat16() if "bfloat16" in node.type else None
    return made_up(
        node, shape, length, random.random, partial(random.integers, 0, id_limit), bfloat16
    )


def _scalar_notes(feed: Feed) -> list[str]:
    """A scalar may choose a branch or a number of steps, and so decide what is measured."""
    notes = []
    for name, array in feed.items():
        if array.size == 1 or (array.ndim == 1 and 0 < array.size <= _MOST_SCALARS):
            values = ", ".join(
                f"{v:g}" if isinstance(v, float) else str(v) for v in array.ravel().tolist()
            )
            shown = values if array.size == 1 else f"[{values}]"
            notes.append(f"Made up the input {name}={shown}; inputs=FILE.npz gives real values.")
    return notes
