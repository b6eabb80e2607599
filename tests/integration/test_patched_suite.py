"""ONNX's own node tests: under a patch with the cache on, each gives what it gives alone."""

import logging
import warnings
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.backend.test.case.node import collect_testcases

import ortcfg
from ortcfg.model.randomness import unseeded_operators
from ortcfg.model.source import Model


def plain(value):
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def open_and_run(model, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model, options)
    ports = [(n.name, n.type, n.shape) for n in (*session.get_inputs(), *session.get_outputs())]
    return session, ports, session.run(None, feed)


@pytest.mark.parametrize("half", [0, 1])
def test_the_onnx_node_suite(half, caplog):
    caplog.set_level(logging.WARNING, "ortcfg")
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)[half::2]
    states = Counter()
    profile = ortcfg.load_profile("fast_start", ["cache.models_from_bytes=true"])
    for case in cases:
        model, names = case.model.SerializeToString(), [i.name for i in case.model.graph.input]
        feed = dict(zip(names, map(plain, case.data_sets[0][0]), strict=True))
        try:
            _, expected_ports, expected = open_and_run(model, feed)
        except Exception:
            continue  # It has an operator, opset or type that this runtime lacks.
        with ortcfg.patch(profile):
            for _cold_then_warm in range(2):
                session, ports, found = open_and_run(model, feed)
                assert ports == expected_ports, case.name
                if not unseeded_operators(Model(model)):
                    np.testing.assert_equal(found, expected, case.name)
        states[ortcfg.describe(session)["cache"]] += 1
    print(states)
    assert "without the profile" not in caplog.text
    assert states["hit"] > max(800, 0.95 * states.total())
