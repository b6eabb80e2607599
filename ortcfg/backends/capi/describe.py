"""Reading a native session's inputs, outputs and metadata."""

from ortcfg.backends.capi._ffi import ffi
from ortcfg.backends.capi.library import Pointer, runtime, text
from ortcfg.backends.capi.table import CONSTANTS
from ortcfg.model.description import ELEMENT_TYPES, Description, ModelMetadata, NodeArg

Shape = list[int | str | None]

_TENSORS = {
    CONSTANTS["ONNX_TYPE_TENSOR"]: "tensor",
    CONSTANTS["ONNX_TYPE_SPARSETENSOR"]: "sparse_tensor",
}


def describe(session: Pointer) -> Description:
    return Description(
        inputs=_nodes(session, "Input"),
        outputs=_nodes(session, "Output"),
        overridable_initializers=_nodes(session, "OverridableInitializer"),
        metadata=_metadata(session),
    )


def _nodes(session: Pointer, role: str) -> list[NodeArg]:
    """`role` is the word by which the C API's functions for these nodes are named."""
    ort, nodes = runtime(), []
    for index in range(ort.get(f"SessionGet{role}Count", session)):
        name = ort.take_text(ort.get(f"SessionGet{role}Name", session, index, ort.allocator))
        type_, shape = _type_and_shape(ort.own(f"SessionGet{role}TypeInfo", session, index))
        nodes.append(NodeArg(name, type_, shape))
    return nodes


def _type_and_shape(info: Pointer) -> tuple[str, Shape]:
    ort = runtime()
    kind = ort.get("GetOnnxTypeFromTypeInfo", info)
    if kind in _TENSORS:
        tensor = ort.get("CastTypeInfoToTensorInfo", info)
        element = _element(ort.get("GetTensorElementType", tensor))
        return f"{_TENSORS[kind]}({element})", _shape(tensor)
    if kind == CONSTANTS["ONNX_TYPE_SEQUENCE"]:
        item = ort.own("GetSequenceElementType", ort.get("CastTypeInfoToSequenceTypeInfo", info))
        item_type, _ = _type_and_shape(item)
        return f"seq({item_type})", []
    if kind == CONSTANTS["ONNX_TYPE_MAP"]:
        mapping = ort.get("CastTypeInfoToMapTypeInfo", info)
        key_type = _element(ort.get("GetMapKeyType", mapping))
        value_type, _ = _type_and_shape(ort.own("GetMapValueType", mapping))
        return f"map({key_type},{value_type})", []
    if kind == CONSTANTS["ONNX_TYPE_OPTIONAL"]:
        optional = ort.get("CastTypeInfoToOptionalTypeInfo", info)
        inner, shape = _type_and_shape(ort.own("GetOptionalContainedTypeInfo", optional))
        return f"optional({inner})", shape
    return "opaque", []


def _element(number: int) -> str:
    return ELEMENT_TYPES[number] if number < len(ELEMENT_TYPES) else f"type{number}"


def _shape(tensor: Pointer) -> Shape:
    ort = runtime()
    rank = ort.get("GetDimensionsCount", tensor)
    sizes, names = ffi.new("int64_t[]", rank), ffi.new("char*[]", rank)
    ort.call("GetDimensions", tensor, sizes, rank)
    ort.call("GetSymbolicDimensions", tensor, names, rank)
    shape: Shape = []
    for size, name in zip(sizes, names, strict=True):
        if size >= 0:
            shape.append(size)
        else:
            shape.append(text(name) or None)
    return shape


def _metadata(session: Pointer) -> ModelMetadata:
    ort = runtime()
    metadata = ort.own("SessionGetModelMetadata", session)

    def read(function: str, *arguments: str) -> str:
        return ort.take_text(
            ort.get(f"ModelMetadata{function}", metadata, ort.allocator, *arguments)
        )

    names, count = ort.get_array("ModelMetadataGetCustomMetadataMapKeys", metadata, ort.allocator)
    keys = [ort.take_text(names[index]) for index in range(count)]
    ort.call("AllocatorFree", ort.allocator, names)
    return ModelMetadata(
        producer_name=read("GetProducerName"),
        graph_name=read("GetGraphName"),
        domain=read("GetDomain"),
        description=read("GetDescription"),
        graph_description=read("GetGraphDescription"),
        version=ort.get("ModelMetadataGetVersion", metadata),
        custom_metadata_map={key: read("LookupCustomMetadataMap", key) for key in keys},
    )
