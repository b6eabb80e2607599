"""A model that runs for as long as its input says, in many small operators."""

import numpy as np
from onnx import TensorProto, helper

from tests.models import FLOAT, model, node, tensor

ENDLESS = 10**12


def counter():
    """total = start + steps * step, by one addition at a time."""
    body = helper.make_graph(
        [node("Identity", ["go"], ["go_on"]), node("Add", ["sum", "step"], ["next"])],
        "body",
        [
            tensor("index", TensorProto.INT64, []),
            tensor("go", TensorProto.BOOL, []),
            tensor("sum", FLOAT, ["n"]),
        ],
        [tensor("go_on", TensorProto.BOOL, []), tensor("next", FLOAT, ["n"])],
    )
    loop = node("Loop", ["steps", "", "start"], ["total"], body=body)
    inputs = [
        tensor("steps", TensorProto.INT64, []),
        tensor("start", FLOAT, ["n"]),
        tensor("step", FLOAT, ["m"]),
    ]
    return model([loop], inputs, [tensor("total", FLOAT, ["n"])]).SerializeToString()


def steps(count):
    return {"steps": np.array(count), "start": np.zeros(1, "f"), "step": np.ones(1, "f")}
