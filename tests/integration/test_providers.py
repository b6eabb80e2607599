import numpy as np
import onnxruntime_extensions
import pytest
from onnx import TensorProto

import ortcfg
from benchmarks.models import minilm
from tests import models
from tests.processes import ROOT, python


@pytest.fixture
def software_gpu():
    prefix = ROOT / "build/conda/lavapipe"
    [driver] = prefix.glob("share/vulkan/icd.d/*.json")
    return {
        "LD_LIBRARY_PATH": prefix / "lib",
        "VK_ICD_FILENAMES": driver,
        "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": 1,
    }


@pytest.mark.parametrize(
    "opening",
    [
        "ortcfg.Session(model, profile)",
        "__import__('onnxruntime').InferenceSession(model, **ortcfg.onnxruntime_kwargs(profile))",
    ],
)
def test_minilm_runs_on_the_webgpu_plugin(software_gpu, opening):
    python(
        f"""
        import json
        from benchmarks.models import tokens
        model = {minilm()!r}
        profile = ortcfg.load_profile("webgpu", ["session.enable_profiling=true"])
        session = {opening}
        assert session.get_providers() == ["WebGpuExecutionProvider", "CPUExecutionProvider"]
        [found] = session.run(None, tokens(1, 8))
        [expected] = ortcfg.Session(model).run(None, tokens(1, 8))
        np.testing.assert_allclose(found, expected, atol=1e-3)
        trace = json.load(open(session.end_profiling()))
        nodes = [event["args"] for event in trace if event["cat"] == "Node"]
        places = {{node["provider"] for node in nodes if node["op_name"] == "MatMul"}}
        assert places == {{"WebGpuExecutionProvider"}}
        """,
        env=software_gpu,
    )


def test_a_plugin_by_its_library(software_gpu, dense):
    python(
        f"""
        import onnxruntime_ep_webgpu as plugin
        providers = [{{"mine": {{"library": plugin.get_library_path()}}}}]
        only_there = {{"providers": providers, "session.disable_cpu_ep_fallback": True}}
        session = ortcfg.Session({str(dense)!r}, only_there)
        assert session.run(None, {{"x": x}})[0].shape == x.shape
        """,
        env=software_gpu,
    )


@pytest.mark.parametrize("offered", [0, 1], ids=["no device", "a device with no driver"])
def test_a_plugin_that_fails_is_an_error_unless_optional(dense, offered):
    python(
        f"""
        assert "needs onnxruntime-ep-webgpu" in failure(ortcfg.Session, {str(dense)!r}, "webgpu")
        optional = {{"providers": [{{"webgpu": {{"optional": True}}}}]}}
        assert ortcfg.Session({str(dense)!r}, optional).get_providers() == ["CPUExecutionProvider"]
        """,
        env={"VK_ICD_FILENAMES": "none", "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": offered},
    )


@pytest.mark.parametrize("cached", [False, True])
def test_custom_operators(cached):
    import onnxruntime

    ports = [[models.tensor(name, TensorProto.STRING, [None])] for name in "xy"]
    upper = [models.node("StringUpper", ["x"], ["y"], domain="ai.onnx.contrib")]
    model = models.model(upper, *ports, domains=["ai.onnx.contrib"]).SerializeToString()
    with pytest.raises(ortcfg.OrtError, match="StringUpper"):
        ortcfg.Session(model)
    profile = {"custom_ops_libraries": [onnxruntime_extensions.get_library_path()]}
    ours = ortcfg.Session(model, profile | {"cache.enabled": cached})
    for session in (
        ours,
        onnxruntime.InferenceSession(model, **ortcfg.onnxruntime_kwargs(profile)),
    ):
        assert session.run(None, {"x": np.array(["abc"])})[0].tolist() == ["ABC"]
