"""Small models for the tests."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FLOAT = TensorProto.FLOAT
WIDTH = 64
X = np.random.default_rng(1).random((2, WIDTH), np.float32)
SEVENTHS = np.float32(np.arange(2 * WIDTH) % 7 / 7).reshape(2, WIDTH)  # the C programs' input

node = helper.make_node
tensor = helper.make_tensor_value_info


def model(nodes, inputs, outputs, weights=None, domains=()):
    initializers = [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()]
    opsets = [helper.make_opsetid("", 18), *(helper.make_opsetid(name, 1) for name in domains)]
    graph = helper.make_graph(nodes, "test", inputs, outputs, initializers)
    return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def unary(op="Identity", element=FLOAT, shape=None):
    ports = [tensor("x", element, shape)], [tensor("y", element, shape)]
    return model([node(op, ["x"], ["y"])], *ports).SerializeToString()


def dense(seed=0, width=WIDTH):
    """y = Relu(x @ w + b), for x of shape [batch, width]."""
    random = np.random.default_rng(seed)
    weights = {
        "w": random.standard_normal((width, width), np.float32),
        "b": random.standard_normal(width, np.float32),
    }
    nodes = [
        node("MatMul", ["x", "w"], ["product"]),
        node("Add", ["product", "b"], ["sum"]),
        node("Relu", ["sum"], ["y"]),
    ]
    ports = [tensor("x", FLOAT, ["batch", width])], [tensor("y", FLOAT, ["batch", width])]
    built = model(nodes, *ports, weights)
    helper.set_model_props(built, {"owner": "tests"})
    return built


def dense_result(x=X, seed=0):
    w, b = map(numpy_helper.to_array, dense(seed).graph.initializer)
    return np.maximum(x @ w + b, 0)


def slow(width=256, depth=40):
    """A chain of matrix products, long enough for another thread to act meanwhile."""
    names = ["x", *(f"t{index}" for index in range(depth - 1)), "y"]
    nodes = [node("MatMul", [names[i], "w"], [names[i + 1]]) for i in range(depth)]
    ports = [tensor("x", FLOAT, ["batch", width])], [tensor("y", FLOAT, ["batch", width])]
    return model(nodes, *ports, {"w": np.eye(width, dtype=np.float32)})


def slow_to_load(width=512, depth=40):
    """Its load folds a chain of matrix products into one constant."""
    names = ["w", *(f"t{index}" for index in range(depth))]
    nodes = [node("MatMul", [names[i], "w"], [names[i + 1]]) for i in range(depth)]
    ports = [tensor("x", FLOAT, [width])], [tensor("y", FLOAT, [width])]
    last = node("MatMul", ["x", names[-1]], ["y"])
    return model([*nodes, last], *ports, {"w": np.eye(width, dtype=np.float32)})


def classifier():
    """Rows of probabilities as a sequence of maps, as scikit-learn's models give them."""
    zip_map = node("ZipMap", ["x"], ["y"], domain="ai.onnx.ml", classlabels_strings=["a", "b"])
    row = helper.make_map_type_proto(TensorProto.STRING, helper.make_tensor_type_proto(FLOAT, []))
    output = helper.make_value_info("y", helper.make_sequence_type_proto(row))
    return model([zip_map], [tensor("x", FLOAT, ["rows", 2])], [output], domains=["ai.onnx.ml"])


def save(built, path, weights=None):
    """`weights` names a file beside the model to hold them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    external = {"save_as_external_data": True, "location": weights, "size_threshold": 0}
    onnx.save(built, path, **external if weights else {})
    return path
