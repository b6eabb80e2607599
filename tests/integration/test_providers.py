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
        "ortcfg.InferenceSession(model, profile=profile)",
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


def test_graph_capture_is_refused_by_session_and_by_bench(software_gpu, dense):
    python(
        f"""
        capturing = {{"providers": [{{"webgpu": {{"enableGraphCapture": True}}}}]}}
        assert "I/O binding" in failure(ortcfg.Session, {str(dense)!r}, capturing)
        result = ortcfg.bench({str(dense)!r}, ["stock", capturing], rounds=1, duration=0.01)
        assert "I/O binding" in result.profiles[1].failure
        official = ortcfg.InferenceSession({str(dense)!r}, profile=capturing)
        assert official.get_providers()[0] == "WebGpuExecutionProvider"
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


def upper_case():
    ports = [[models.tensor(name, TensorProto.STRING, [None])] for name in "xy"]
    upper = [models.node("StringUpper", ["x"], ["y"], domain="ai.onnx.contrib")]
    return models.model(upper, *ports, domains=["ai.onnx.contrib"]).SerializeToString()


@pytest.mark.parametrize("cached", [False, True])
def test_custom_operators(cached):
    import onnxruntime

    model = upper_case()
    with pytest.raises(ortcfg.OrtError, match="StringUpper"):
        ortcfg.Session(model)
    profile = {"custom_ops_libraries": [onnxruntime_extensions.get_library_path()]}
    ours = ortcfg.Session(model, profile | {"cache.enabled": cached})
    for session in (
        ours,
        onnxruntime.InferenceSession(model, **ortcfg.onnxruntime_kwargs(profile)),
    ):
        assert session.run(None, {"x": np.array(["abc"])})[0].tolist() == ["ABC"]


@pytest.mark.parametrize("made_under_the_patch", [True, False])
def test_a_programs_own_custom_operators_stay(made_under_the_patch):
    import onnxruntime

    def make():
        options = onnxruntime.SessionOptions()
        options.register_custom_ops_library(onnxruntime_extensions.get_library_path())
        return options

    earlier = make()
    with ortcfg.patch(ortcfg.load_profile("fast_start", ["cache.models_from_bytes=true"])):
        for _cold_then_warm in range(2):
            options = make() if made_under_the_patch else earlier
            session = onnxruntime.InferenceSession(upper_case(), options)
            assert session.run(None, {"x": np.array(["abc"])})[0].tolist() == ["ABC"]
    assert ortcfg.describe(session)["cache"] == ("hit" if made_under_the_patch else "skipped")
