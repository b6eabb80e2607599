"""out=: outputs written into the caller's arrays."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import ortcfg
from tests import models
from tests.loops import counter, steps
from tests.models import FLOAT, X, dense_result, node, tensor


def test_an_output_is_written_in_place_and_returned(dense, tmp_path):
    session = ortcfg.Session(dense)
    for y in (np.empty_like(X), np.memmap(tmp_path / "y", "f", "w+", shape=X.shape)):
        for names in (None, ["y"], ["y", "y"]):
            y[:] = -1
            assert all(output is y for output in session.run(names, {"x": X}, out={"y": y}))
            np.testing.assert_allclose(y, dense_result(), rtol=1e-4, atol=1e-5)
    empty = np.empty((0, 64), "f")
    assert session.run(None, {"x": X[:0]}, out={"y": empty})[0] is empty


def test_a_state_streams_through_two_arrays():
    session, feed, spare = ortcfg.Session(counter()), steps(2), np.empty(1, "f")
    for _ in range(5):
        session.run(None, feed, out={"total": spare}, timeout=600)
        feed["start"], spare = spare, feed["start"]
    assert feed["start"] == 10


def read_only():
    array = np.empty_like(X)
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "out, words",
    [
        ({"y": np.empty((3, 64), "f")}, "wrong shape"),
        ({"y": np.empty((64, 2), "f")}, "wrong shape"),
        ({"y": np.empty(128, "f")}, "wrong shape"),
        ({"y": np.empty((0, 64), "f")}, "wrong shape"),
        ({"y": np.empty((2, 64))}, "dtype float64"),
        ({"y": np.empty((2, 64), ">f4")}, "dtype >f4"),
        ({"y": np.empty((2, 64), "f", order="F")}, "C-contiguous"),
        ({"y": np.empty((2, 128), "f")[:, ::2]}, "C-contiguous"),
        ({"y": read_only()}, "read-only"),
        ({"y": X.tolist()}, "only NumPy arrays"),
        ({"y": X}, "shares memory with the input 'x'"),
        ({"yy": np.empty_like(X)}, "no output 'yy'"),
        ([np.empty_like(X)], "must map names"),
    ],
)
def test_an_unfit_array_is_refused(dense, out, words):
    with pytest.raises(ortcfg.InputError, match=words):
        ortcfg.Session(dense).run(None, {"x": X}, out=out)


NAMES = ("x", "w", "same", "flat", "constant", "negated", "size")


def unusual_outputs():
    """Outputs that no kernel computes, or that only alias another value. None has a shape."""
    nodes = [
        node("Identity", ["x"], ["same"]),
        node("Reshape", ["w", "shape"], ["flat"]),
        node("Constant", [], ["constant"], value_floats=[5.0, 6.0]),
        node("Neg", ["x"], ["negated"]),
        node("Shape", ["w"], ["dimensions"]),
        node("Cast", ["dimensions"], ["size"], to=FLOAT),
    ]
    weights = {"w": np.array([[3, 4]], "f"), "shape": np.array([2])}
    outputs = [tensor(name, FLOAT, None) for name in NAMES]
    return models.model(nodes, [tensor("x", FLOAT, ["n"])], outputs, weights).SerializeToString()


@pytest.mark.parametrize("profile", ["default", "debug", "fast_start", "low_memory"])
@pytest.mark.parametrize("name", NAMES)
def test_every_kind_of_output_is_written_or_refused(profile, name):
    session, feed = ortcfg.Session(unusual_outputs(), profile), {"x": np.array([1, 2], "f")}
    expected = session.run(None, feed)
    array = np.zeros_like(expected[NAMES.index(name)])
    outputs = session.run(None, feed, out={name: array})
    assert [output.tolist() for output in outputs] == [output.tolist() for output in expected]
    assert [np.shares_memory(output, array) for output in outputs] == [n == name for n in NAMES]
    for shape in [(1,), (3,), (2, 1), ()]:
        with pytest.raises(ortcfg.InputError, match="shape"):
            session.run(None, feed, out={name: np.zeros(shape, "f")})


def test_overlaps_are_refused_and_neighbours_are_not():
    session, memory = ortcfg.Session(unusual_outputs()), np.ones(6, "f")
    feed = {"x": memory[:2]}
    for out in ({"same": memory[1:3]}, {"same": memory[2:4], "negated": memory[3:5]}):
        with pytest.raises(ortcfg.InputError, match="shares memory"):
            session.run(None, feed, out=out)
    session.run(None, feed, out={"same": memory[2:4], "negated": memory[4:]})
    assert memory.tolist() == [1, 1, 1, 1, -1, -1]
    with pytest.raises(ortcfg.InputError, match="Add it to the output names"):
        session.run(["same", "same"], feed, out={"same": memory[2:4], "negated": memory[4:]})


def test_an_overlap_with_an_item_of_a_sequence_is_refused():
    sequence = helper.make_tensor_sequence_value_info("x", FLOAT, None)
    join = node("ConcatFromSequence", ["x"], ["y"], axis=0)
    model = models.model([join], [sequence], [tensor("y", FLOAT, None)]).SerializeToString()
    memory = np.arange(4, dtype="f")
    with pytest.raises(ortcfg.InputError, match="shares memory"):
        ortcfg.Session(model).run(None, {"x": [memory[2:], memory[:2]]}, out={"y": memory})


def test_strings_cannot_be_written_in_place():
    session = ortcfg.Session(models.unary(element=TensorProto.STRING))
    with pytest.raises(ortcfg.InputError, match="only a tensor of numbers"):
        session.run(None, {"x": ["a"]}, out={"y": np.empty(1, object)})


def test_a_call_with_many_inputs_and_outputs():
    inputs, outputs = ([tensor(f"{role}{i}", FLOAT, [1]) for i in range(20)] for role in "xy")
    nodes = [node("Neg", [f"x{i}"], [f"y{i}"]) for i in range(20)]
    session = ortcfg.Session(models.model(nodes, inputs, outputs).SerializeToString())
    out = {f"y{i}": np.empty(1, "f") for i in range(0, 20, 2)}
    results = session.run(None, {f"x{i}": [i] for i in range(20)}, out=out)
    assert np.concatenate(results).tolist() == [-i for i in range(20)]
