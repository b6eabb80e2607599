"""A saved model is right on every CPU, loads, and replaces nothing that it should not."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import ortcfg
from tests import models
from tests.models import FLOAT, X, dense_result, node, tensor

each_class = pytest.mark.parametrize("name", ["Session", "InferenceSession"])


def convolution():
    ports = [[tensor(name, FLOAT, [1, 32, 8, 8])] for name in "xy"]
    weights = {"w": np.ones((32, 32, 1, 1), np.float32)}
    return models.model([node("Conv", ["x", "w"], ["y"])], *ports, weights).SerializeToString()


@each_class
@pytest.mark.parametrize("saved", ["saved.onnx", "saved.ort"])
def test_unless_a_level_is_named_no_layout_of_this_cpu_is_saved(name, saved):
    getattr(ortcfg, name)(convolution(), profile={"session.optimized_model_filepath": saved})
    assert b"ReorderOutput" not in Path(saved).read_bytes()
    [y] = ortcfg.Session(saved).run(None, {"x": np.ones((1, 32, 8, 8), np.float32)})
    assert (y == 32).all()


def test_a_copy_that_does_not_load_replaces_nothing(tmp_path):
    ports = [tensor("x", FLOAT, [1, 64])], [tensor("y", FLOAT, None)]
    model = models.model([node("Reshape", ["x", "s"], ["y"])], *ports, {"s": np.array([4, 4, 4])})

    def save(min_size):
        saving = {
            "graph_optimization_level": "basic",
            "optimized_model_filepath": "saved.onnx",
            "optimized_model_external_initializers_file_name": "saved.bin",
            "optimized_model_external_initializers_min_size_in_bytes": min_size,
        }
        ortcfg.Session(model.SerializeToString(), {"session": saving})

    save(1024)
    good = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ortcfg.ProfileError, match="(?s)was not saved.*min_size_in_bytes"):
        save(10)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == good


def test_an_imposed_profile_replaces_no_file(dense, caplog):
    other = models.save(models.dense(1), Path("other.onnx").absolute())
    content = other.read_bytes()
    with ortcfg.patch({"session.optimized_model_filepath": "other.onnx"}):
        [y] = onnxruntime.InferenceSession(dense).run(None, {"x": X})
    np.testing.assert_allclose(y, dense_result(), atol=1e-4)
    assert other.read_bytes() == content and "other.onnx" in caplog.text


@each_class
def test_a_copy_is_no_more_readable_than_its_source(dense, name):
    dense.chmod(0o600)
    getattr(ortcfg, name)(dense, profile={"session.optimized_model_filepath": "saved.onnx"})
    assert Path("saved.onnx").stat().st_mode & 0o077 == 0
