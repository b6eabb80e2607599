"""An entry of the cache computes what its source does. CI runs this on every minor runtime."""

import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import ortcfg
from ortcfg.backends.capi.library import runtime
from tests import models
from tests.models import FLOAT, node, tensor

WIDTH = 256
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((3, WIDTH), np.float32)


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32) / 8


def of(nodes, weights, domains=()):
    ports = [tensor("x", FLOAT, ["n", WIDTH])], [tensor("y", FLOAT, None)]
    return models.model(nodes, *ports, weights, domains)


def four_bit(accuracy_level):
    """Weights of odd sizes lie between the others, and shift them."""
    nodes, weights, last = [], {}, "x"
    shape = {"K": WIDTH, "N": WIDTH, "bits": 4, "block_size": 32, "accuracy_level": accuracy_level}
    for n in range(4):
        weights[f"w{n}"] = RANDOM.integers(0, 256, (WIDTH, WIDTH // 32, 16), np.uint8)
        weights[f"s{n}"] = np.abs(floats(WIDTH * WIDTH // 32)) / 8
        weights[f"odd{n}"] = floats(8193 + 2 * n, 1, 1)
        inputs = [last, f"w{n}", f"s{n}"]
        nodes += [
            node("MatMulNBits", inputs, [f"m{n}"], domain="com.microsoft", **shape),
            node("Mul", [f"m{n}", f"odd{n}"], [f"wide{n}"]),
            node("ReduceMax", [f"wide{n}", "first"], [last := f"t{n}"], keepdims=0),
        ]
    weights["first"] = np.array([0])
    return of([*nodes, node("Identity", [last], ["y"])], weights, ["com.microsoft"])


def eight_bit():
    nodes = [
        node("DynamicQuantizeLinear", ["x"], ["q", "scale", "zero"]),
        node("MatMulInteger", ["q", "w", "zero"], ["product"]),
        node("Cast", ["product"], ["as_float"], to=FLOAT),
        node("Mul", ["as_float", "scale"], ["y"]),
    ]
    return of(nodes, {"w": RANDOM.integers(-63, 63, (WIDTH, WIDTH + 1), np.int8)})


def dequantized():
    nodes = [node("DequantizeLinear", ["q", "s"], ["w"]), node("MatMul", ["x", "w"], ["y"])]
    return of(nodes, {"q": RANDOM.integers(-63, 63, (WIDTH, WIDTH), np.int8), "s": floats(WIDTH)})


def fused():
    nodes = [
        node("Gemm", ["x", "w", "b"], ["dense"]),
        node("Relu", ["dense"], ["active"]),
        node("Reshape", ["active", "shape"], ["image"]),
        node("Conv", ["image", "kernel"], ["filtered"], pads=[1, 1, 1, 1]),
        node("BatchNormalization", ["filtered", "gain", "bias", "bias", "gain"], ["normal"]),
        node("Relu", ["normal"], ["y"]),
    ]
    weights = {"w": floats(WIDTH, WIDTH), "b": floats(WIDTH), "shape": np.array([-1, 64, 2, 2])}
    weights |= {"kernel": floats(64, 64, 3, 3), "gain": np.abs(floats(64)) + 1, "bias": floats(64)}
    return of(nodes, weights)


def control_flow():
    def branch(name):
        weight = numpy_helper.from_array(floats(WIDTH, WIDTH), f"{name}_w")
        nodes = [node("MatMul", ["x", weight.name], [f"{name}_t"])]
        nodes.append(node("MatMul", [f"{name}_t", "shared"], [name]))
        return helper.make_graph(nodes, name, [], [tensor(name, FLOAT, None)], [weight])

    nodes = [
        node("ReduceMin", ["x"], ["least"], keepdims=0),
        node("Less", ["least", "zero"], ["has_negative"]),
        node("If", ["has_negative"], ["y"], then_branch=branch("a"), else_branch=branch("b")),
    ]
    return of(nodes, {"zero": np.float32(0), "shared": floats(WIDTH, WIDTH)})


def half_precision():
    nodes = [
        node("Cast", ["x"], ["half"], to=TensorProto.FLOAT16),
        node("MatMul", ["half", "w"], ["product"]),
        node("Cast", ["product"], ["y"], to=FLOAT),
    ]
    return of(nodes, {"w": floats(WIDTH, WIDTH).astype(np.float16)})


MODELS = {
    "4 bits, exact": four_bit(0),
    "4 bits, with 8-bit inputs": four_bit(4),
    "8 bits": eight_bit(),
    "dequantized": dequantized(),
    "fused": fused(),
    "control flow": control_flow(),
    "half precision": half_precision(),
}


@pytest.mark.parametrize("open_session", [ortcfg.Session, ortcfg.InferenceSession])
@pytest.mark.parametrize("has_weights_file", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_a_cached_model_gives_the_numbers_of_stock(name, has_weights_file, open_session):
    model = onnx.ModelProto.FromString(MODELS[name].SerializeToString())
    onnx.save(model, "m.onnx", save_as_external_data=has_weights_file, location="m.bin")
    stock = onnxruntime.InferenceSession("m.onnx")
    states = []
    for _cold_then_warm in range(2):
        session = open_session("m.onnx", profile="fast_start")
        states.append(ortcfg.describe(session)["cache"])
        for x in (X, np.abs(X[:1])):
            [found], [expected] = session.run(None, {"x": x}), stock.run(None, {"x": x})
            assert np.isfinite(expected).all() and expected.any()
            np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4 * expected.std())
    # The oldest runtimes cannot save every model that has a file of weights, and those up to 1.30
    # cannot save the weights of a subgraph.
    last_unable = 30 if name == "control flow" else 22 if has_weights_file else 0
    if runtime().minor <= last_unable and "skipped" in states:
        assert ortcfg.describe(session)["skipped"]["cache.enabled"]
    else:
        assert states == ["built", "hit"], ortcfg.describe(session)["skipped"]


def test_the_largest_weight_is_packed_first(tmp_path):
    weights = {
        f"w{n}": np.eye(128, width, dtype="f") for n, width in enumerate([128] * 20 + [2048])
    }
    nodes = [models.node("MatMul", [f"x{n}", f"w{n}"], [f"x{n + 1}"]) for n in range(21)]
    ports = [[models.tensor(name, models.FLOAT, None)] for name in ("x0", "x21")]
    path = models.save(models.model(nodes, *ports, weights), tmp_path / "decoder.onnx")
    [y] = ortcfg.Session(path, "low_memory").run(None, {"x0": np.ones((1, 128), "f")})
    assert y.sum() == 128
    [entry] = Path(os.environ["ORTCFG_CACHE_DIR"]).glob("*/models/*/model.onnx")
    graph = onnx.load(entry, load_external_data=False).graph
    is_prepacked = b"prepacked" in graph.SerializeToString()
    assert ("w20" in graph.node[0].input) == is_prepacked == (runtime().minor >= 21)
