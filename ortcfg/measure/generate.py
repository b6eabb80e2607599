"""Inputs made from a model's signature, by the naming habits of common exporters."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ortcfg.errors import ArgumentError, InputError, OrtError, did_you_mean
from ortcfg.measure.arrays import Feed
from ortcfg.model.description import NodeArg, numpy_name, split_type
from ortcfg.session.session import Session

MAX_ELEMENTS = 2**29

_SUPPLY_THEM = (
    "Set sizes with shapes.NAME=, or supply real inputs with inputs=FILE.npz, "
    "written by numpy.savez(FILE, INPUT_NAME=array)."
)
# A signature does not say how large a vocabulary is, so smaller ids are tried in turn.
_ID_LIMITS = (100, 2, 1)
_SEQUENCE, _IMAGE_SIDE, _CHANNELS = 32, 224, 3


class Generated(NamedTuple):
    feed: Feed
    shapes: dict[str, int]
    assumed: dict[str, int]
    outputs: list[Any]


def run_generated(session: Session, shapes: Mapping[str, int], seed: int) -> Generated:
    """Seeded inputs that the session accepts, and its outputs for them."""
    nodes = [node for node in session.get_inputs() if not node.type.startswith("optional")]
    sizes = _sizes(nodes, shapes)
    assumed = {name: size for name, size in sizes.items() if name not in shapes}
    failures = []
    for id_limit in _ID_LIMITS:
        feed = _feed(nodes, sizes, np.random.default_rng(seed), id_limit)
        try:
            return Generated(feed, sizes, assumed, session.run(None, feed))
        except OrtError as error:
            failures.append(error)
    raise InputError(
        f"The model refused generated inputs of sizes {sizes}: {failures[0]}\n{_SUPPLY_THEM}"
    )


def shapes_of(nodes: list[NodeArg], feed: Feed) -> dict[str, int]:
    """The sizes that a feed gives the dynamic dimensions."""
    return {
        name: size
        for node in nodes
        if node.shape and node.name in feed
        for name, size in zip(_dimensions(node), np.shape(feed[node.name]), strict=False)
        if isinstance(name, str)
    }


def _dimensions(node: NodeArg) -> list[int | str]:
    """A dimension without a name goes by its input's name and its axis."""
    return [f"{node.name}_{axis}" if d is None else d for axis, d in enumerate(node.shape)]


def _sizes(nodes: list[NodeArg], given: Mapping[str, int]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for node in nodes:
        for axis, name in enumerate(_dimensions(node)):
            if isinstance(name, str):
                sizes.setdefault(name, given.get(name, _usual_size(name, axis, node.shape)))
    for name in given.keys() - sizes.keys():
        listing = f"Its dynamic dimensions are: {', '.join(sizes) or 'none'}."
        hint = f"{did_you_mean(name, sizes)} {listing}".strip()
        raise ArgumentError(f"shapes.{name}: the model has no such dimension. {hint}")
    # A decoder's mask covers the past and the present.
    totals = [name for name in sizes if re.search(r"total|past.*\+", name) and name not in given]
    past = next((sizes[n] for n in sizes if "past" in n and n not in totals), 0)
    present = next((sizes[n] for n in sizes if "seq" in n and not re.search("past|total", n)), 1)
    return sizes | dict.fromkeys(totals, past + present)


def _usual_size(name: str, axis: int, shape: list[Any]) -> int:
    name = name.lower()
    if "past" in name:
        return 0
    if re.search("seq|len|time", name):
        return _SEQUENCE
    if "batch" in name or axis == 0:
        return 1
    if len(shape) == 4:
        channels_last = shape[3] in (1, 3, 4) or re.match("c(hannels?)?$", str(shape[3]).lower())
        is_channels = "channel" in name or axis == (3 if channels_last else 1)
        return _CHANNELS if is_channels else _IMAGE_SIDE
    return _SEQUENCE


def _feed(
    nodes: list[NodeArg], sizes: dict[str, int], random: np.random.Generator, id_limit: int
) -> Feed:
    shapes = [[sizes[d] if isinstance(d, str) else d for d in _dimensions(node)] for node in nodes]
    if sum(map(math.prod, shapes)) > MAX_ELEMENTS:
        raise ArgumentError(f"The sizes {sizes} pass the limit of {MAX_ELEMENTS} generated values.")
    dynamic_axes = (d for node in nodes for d in _dimensions(node)[1:] if isinstance(d, str))
    fixed_length = next((shape[1] for shape in shapes if len(shape) > 1), 1)
    length = sizes.get(next(dynamic_axes, ""), fixed_length)
    return {
        node.name: _values(node, shape, length, random, id_limit)
        for node, shape in zip(nodes, shapes, strict=True)
    }


def _values(
    node: NodeArg, shape: list[int], length: int, random: np.random.Generator, id_limit: int
) -> np.ndarray:
    container, element = split_type(node.type)
    if container != "tensor" or (dtype := numpy_name(element)) is None:
        raise InputError(f"Cannot generate the input '{node.name}', a {node.type}. {_SUPPLY_THEM}")
    name = node.name.lower()
    values: Any
    if element == "string":
        values = random.choice(["alpha", "beta", "gamma"], shape)
    elif re.search("mask|speed|scale|temperature", name):
        values = np.ones(shape)
    elif np.dtype(dtype).kind in "fc":
        values = random.random(shape)
    elif element == "bool" or re.search("type_id|token_type|segment|speaker|^sid$", name):
        values = np.zeros(shape)
    elif "position" in name and shape:
        values = np.broadcast_to(np.arange(shape[-1]), shape)
    elif re.search(r"length|lens?$", name):
        values = np.full(shape, length)
    else:
        values = random.integers(0, id_limit, shape)
    return np.array(values, dtype, order="C")
