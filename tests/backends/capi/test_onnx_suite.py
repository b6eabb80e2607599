"""ONNX's own node tests: whatever runs under the official API gives the same outputs here."""

import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.backend.test.case.node import collect_testcases

import ortcfg
from ortcfg.backends.capi.library import runtime

pytestmark = pytest.mark.slow

_RANDOM = {"Bernoulli", "RandomUniformLike", "RandomUniform", "RandomNormal", "Multinomial"}


def _plain(value):
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def _assert_same(ours, theirs, name, values):
    assert type(ours) is type(theirs), name
    if isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            _assert_same(*pair, name, values)
    elif theirs is not None:
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), name
        if values:
            np.testing.assert_array_equal(ours, theirs, name)


def _can_be_written(node, array):
    if not node.type.startswith("tensor") or "float8" in node.type or array.dtype == object:
        return False
    # The runtime holds the array to the shape that it has inferred, which a few operators defy.
    sizes = zip(node.shape, array.shape, strict=False)
    return all(declared == real for declared, real in sizes if isinstance(declared, int))


def _assert_written_in_place(session, feed, expected, name, values):
    out = {
        node.name: np.full_like(array, 77)
        for node, array in zip(session.get_outputs(), expected, strict=True)
        if _can_be_written(node, array)
    }
    _assert_same(session.run(None, feed, out=out), expected, name, values)


def test_the_onnx_node_suite():
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    profile = ortcfg.Profile({"session": {"intra_op_num_threads": 1, "log_severity_level": 4}})
    compared = 0
    for case in cases:
        model, names = case.model.SerializeToString(), [i.name for i in case.model.graph.input]
        feed = dict(zip(names, map(_plain, case.data_sets[0][0]), strict=True))
        try:
            expected = onnxruntime.InferenceSession(model, options).run(None, feed)
        except Exception:
            continue  # an operator, opset or type that this runtime lacks
        repeatable = not _RANDOM & {node.op_type for node in case.model.graph.node}
        session = ortcfg.Session(model, profile)
        _assert_same(session.run(None, feed), expected, case.name, repeatable)
        _assert_written_in_place(session, feed, expected, case.name, repeatable)
        compared += 1
    print(f"{compared} of {len(cases)} cases")
    assert compared > (1600 if runtime().minor >= 32 else 500)
