"""A load that fails, or that would give no result, says what to do."""

import gzip
import pickle
from pathlib import Path

import pytest
from onnx import TensorProto

import ortcfg
from ortcfg.plan.planner.guards.graph_capture import graph_capture_problems
from tests import models
from tests.models import FLOAT, node, tensor

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
WHOLE = models.dense().SerializeToString()


def one_node(op, element=FLOAT, domain="", ir_version=9, opset=18):
    ports = [tensor("x", element, [1])], [tensor("y", element, [1])]
    model = models.model([node(op, ["x"], ["y"], domain=domain)], *ports, domains=["mine"])
    model.ir_version, model.opset_import[0].version = ir_version, opset
    return model.SerializeToString()


CASES = {
    "git lfs pull": POINTER,
    "a web page": b"\n<!DOCTYPE html><title>model.onnx</title>",
    "zip archive": b"PK\x03\x04" + bytes(40),
    "gzip": gzip.compress(WHOLE),
    "pickle": pickle.dumps({"weights": 1}),
    "JSON text": b'{"architectures": []}',
    "cut short": WHOLE[:-5000],
    "custom_ops_libraries": one_node("Mine", domain="mine"),
    "lower ir_version": one_node("Relu", ir_version=99),
    "allow_released_opsets_only": one_node("Relu", opset=99),
    "other types": one_node("Tan", TensorProto.DOUBLE),
}


@pytest.mark.parametrize("cure", CASES)
@pytest.mark.parametrize("profile", ["default", "fast_start"])
def test_the_cure_is_named(cure, profile, caplog):
    Path("m.onnx").write_bytes(CASES[cure])
    for model in ("m.onnx", CASES[cure]):
        with pytest.raises(ortcfg.OrtError, match=cure):
            ortcfg.Session(model, profile)
    assert not caplog.records


def test_weights_that_are_elsewhere_missing_or_a_pointer(tmp_path):
    path = models.save(models.dense(), tmp_path / "sub/m.onnx", weights="w.bin")
    with pytest.raises(ortcfg.OrtError, match="'w.bin'.*model_external_initializers_file_folder"):
        ortcfg.Session(path.read_bytes())
    Path("sub/w.bin").write_bytes(POINTER)
    with pytest.raises(ortcfg.OrtError, match="w.bin' is a Git LFS pointer"):
        ortcfg.Session(path)
    Path("sub/w.bin").unlink()
    with pytest.raises(ortcfg.OrtError, match="w.bin' is missing"):
        ortcfg.Session(path)


def test_an_ort_model_under_another_name(dense):
    saving = {"optimized_model_filepath": "m.ort", "graph_optimization_level": "basic"}
    ortcfg.Session(dense, {"session": saving})
    Path("m.ort").rename("m.onnx")
    with pytest.raises(ortcfg.OrtError, match="load_model_format=ORT"):
        ortcfg.Session("m.onnx")


def test_check_gives_the_cure_as_the_remedy(cli):
    Path("m.onnx").write_bytes(POINTER)
    [problem] = cli("check", "model=m.onnx", "format=json").json["problems"]
    assert "git lfs pull" in problem["remedy"]


@pytest.mark.parametrize(
    "provider",
    [
        {"cuda": {"enable_cuda_graph": True}},
        {"tensorrt": {"trt_cuda_graph_enable": "True"}},
        {"webgpu": {"enableGraphCapture": 1}},
    ],
)
def test_graph_capture_is_refused_only_where_it_would_happen(provider, dense):
    [problem] = graph_capture_problems(ortcfg.Profile({"providers": [provider]})._settings)
    assert "I/O binding" in problem.remedy
    [(name, options)] = provider.items()
    off = ortcfg.Profile({"providers": [{name: dict.fromkeys(options, "0")}]})._settings
    assert not list(graph_capture_problems(off))
    ortcfg.Session(dense, {"providers": [{name: options | {"optional": True}}]})
