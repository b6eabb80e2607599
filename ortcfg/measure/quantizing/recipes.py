"""The ways to make a variant. Only a worker imports this, since it needs the quantize extra."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import onnx
import onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

from ortcfg.measure.quantizing.saving import STAMP
from ortcfg.model.source import Model

_FIRST_WITH_CHANNELS = 13  # the opset in which a weight can have a scale for each channel
_BLOCK_SIZE, _EIGHT_BIT_INPUTS = 128, 4
# A table with fewer values would save too little memory for the accuracy that it costs.
_LARGE_TABLE = 2**24

Feeds = Sequence[Mapping[str, Any]]


class Job(NamedTuple):
    source: Path  # as `prepare` wrote it
    target: Path
    calibration: Feeds
    is_seven_bit: bool  # Weights of 7 bits cannot make a sum overflow on a CPU without VNNI.


class Recipe(NamedTuple):
    label: str
    operators: tuple[str, ...]  # those that it speeds up, as a trace names them
    needs_calibration: bool
    make: Callable[[Job], None]


def prepare(model: Model, target: Path) -> None:
    """Write the model with its constants folded, in an opset that the quantizer can use."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(target)
    # The quantizer takes a MatMul, and not the Gemm that this would make of it and its bias.
    unwanted = ["MatMulAddFusion"]
    whole = _loaded(model).SerializeToString()
    onnxruntime.InferenceSession(
        whole, options, ["CPUExecutionProvider"], disabled_optimizers=unwanted
    )

    prepared = onnx.load(target)
    used = {node.domain for node in prepared.graph.node} | {"", "com.microsoft"}
    imports = [each for each in prepared.opset_import if each.domain in used]
    del prepared.opset_import[:]
    prepared.opset_import.extend(imports)
    if (
        next(each.version for each in imports if each.domain in ("", "ai.onnx"))
        < _FIRST_WITH_CHANNELS
    ):
        prepared = onnx.version_converter.convert_version(prepared, _FIRST_WITH_CHANNELS)
    onnx.save(prepared, target)


def restore_interface(model: Model, variant: Path) -> None:
    """Give the variant the inputs, outputs and metadata of the model, and mark it as ours."""
    source, made = _loaded(model, with_weights=False), onnx.load(variant)
    weights = {weight.name for weight in source.graph.initializer}
    del made.graph.input[:], made.graph.output[:], made.metadata_props[:]
    made.graph.input.extend(port for port in source.graph.input if port.name not in weights)
    made.graph.output.extend(source.graph.output)
    made.metadata_props.extend(pair for pair in source.metadata_props if pair.key != STAMP)
    made.metadata_props.add(key=STAMP, value=model.sha256())
    for field in ("producer_name", "producer_version", "domain", "model_version", "doc_string"):
        setattr(made, field, getattr(source, field))
    made.graph.name, made.graph.doc_string = source.graph.name, source.graph.doc_string
    made.ir_version = max(made.ir_version, 4)  # Before that, every weight had to be an input.
    onnx.save(made, variant)


def _loaded(model: Model, with_weights: bool = True) -> onnx.ModelProto:
    if isinstance(model.source, bytes):
        return onnx.load_from_string(model.source)
    return onnx.load(model.source, format="protobuf", load_external_data=with_weights)


def _dynamic_matmul(job: Job) -> None:
    quantization.quantize_dynamic(
        job.source,
        job.target,
        op_types_to_quantize=["MatMul"],
        per_channel=True,
        reduce_range=job.is_seven_bit,
        weight_type=QuantType.QInt8,
        extra_options={"EnableSubgraph": True, "DefaultTensorType": onnx.TensorProto.FLOAT},
    )


def _static_conv(job: Job) -> None:
    class Reader:
        def __init__(self) -> None:
            self._feeds = iter(job.calibration)

        def get_next(self) -> Mapping[str, Any] | None:
            return next(self._feeds, None)

    quantization.quantize_static(
        job.source,
        job.target,
        Reader(),
        quant_format=QuantFormat.QDQ,
        op_types_to_quantize=["Conv"],
        per_channel=True,
        reduce_range=job.is_seven_bit,
        activation_type=QuantType.QUInt8,
        weight_type=QuantType.QInt8,
    )


def _matmul_in_blocks(job: Job) -> None:
    # Imported late: older runtimes lack it, and the other recipes must still work there.
    from onnxruntime.quantization import matmul_nbits_quantizer as nbits

    settings = nbits.DefaultWeightOnlyQuantConfig(
        block_size=_BLOCK_SIZE, is_symmetric=True, accuracy_level=_EIGHT_BIT_INPUTS, bits=8
    )
    quantizer = nbits.MatMulNBitsQuantizer(onnx.load(job.source), bits=8, algo_config=settings)
    quantizer.process()
    onnx.save(quantizer.model.model, job.target)
    _quantize_large_tables(job.target, quantizer.model.model.graph)


def _quantize_large_tables(path: Path, graph: onnx.GraphProto) -> None:
    """Once the products are in 8 bits, the embeddings are most of a language model's memory."""
    large = {weight.name for weight in graph.initializer if math.prod(weight.dims) >= _LARGE_TABLE}
    lookups = [
        node.name for node in graph.node if node.op_type == "Gather" and node.input[0] in large
    ]
    if lookups:
        quantization.quantize_dynamic(
            path,
            path,
            op_types_to_quantize=["Gather"],
            nodes_to_quantize=lookups,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )


_PRODUCTS = ("MatMul", "FusedMatMul", "Gemm", "FusedGemm")
RECIPES = {
    "dynamic": Recipe("dynamic MatMul", _PRODUCTS, False, _dynamic_matmul),
    "static": Recipe("static Conv", ("Conv", "FusedConv"), True, _static_conv),
    "blocks": Recipe("MatMulNBits", _PRODUCTS, False, _matmul_in_blocks),
}
