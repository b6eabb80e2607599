"""What a session says about its model, in the shapes that the official API uses."""

from typing import Any, NamedTuple

# ONNX's element types, by their number.
ELEMENT_TYPES = """
    undefined float uint8 int8 uint16 int16 int32 int64 string bool float16 double uint32 uint64
    complex64 complex128 bfloat16 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz uint4 int4
    float4e2m1 uint2 int2 float8e8m0
""".split()

_NUMPY_NAMES = {name: name for name in ELEMENT_TYPES[1:16]} | {
    "float": "float32",
    "double": "float64",
    "string": "object",
}


class NodeArg(NamedTuple):
    """An input or output. A dimension is a size, a name, or None where it has neither."""

    name: str
    type: str
    shape: list[int | str | None]


class ModelMetadata(NamedTuple):
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class Description(NamedTuple):
    inputs: list[NodeArg]
    outputs: list[NodeArg]
    overridable_initializers: list[NodeArg]
    metadata: ModelMetadata

    @classmethod
    def from_data(cls, data: Any) -> "Description":
        inputs, outputs, initializers = ([NodeArg(*node) for node in nodes] for nodes in data[:3])
        return cls(inputs, outputs, initializers, ModelMetadata(*data[3]))


def split_type(written: str) -> tuple[str, str]:
    """`seq(tensor(float))` as `seq` and `tensor(float)`."""
    container, _, inner = written.partition("(")
    return container, inner.removesuffix(")")


def numpy_name(element: str) -> str | None:
    """NumPy's name for an element type, if it has that type."""
    return _NUMPY_NAMES.get(element)
