"""What can be told about providers without their devices."""

import json
import sys
from pathlib import Path
from unittest import mock

import pytest

import ortcfg
from ortcfg.backends.plugins import built_in_name, installed_plugins, plugin_library
from ortcfg.plan.planner.lowering import planned_provider
from ortcfg.settings.providers import KNOWN_PROVIDERS
from tests.processes import python, run


def provider(item):
    [parsed] = ortcfg.Profile({"providers": [item]})["providers"]
    return parsed


@pytest.mark.parametrize(
    "name, option, written, sent",
    [
        ("tensorrt", "trt_fp16_enable", True, "true"),
        ("tensorrt", "trt_force_timing_cache", 0, "false"),
        ("tensorrt", "trt_dump_subgraphs", "1", "true"),
        ("tensorrt", "trt_min_subgraph_size", 1, "1"),
        ("dml", "disable_metacommands", True, "true"),
        ("dml", "device_id", 0, "0"),
        ("openvino", "disable_dynamic_shapes", 1, "true"),
        ("cuda", "use_tf32", False, "0"),
        ("webgpu", "enableInt64", True, "1"),
        ("qnn", "enable_htp_fp16_precision", True, "1"),
    ],
)
def test_booleans_are_spelt_as_each_provider_wants(name, option, written, sent):
    assert provider({name: {option: written}}).option_texts == {option: sent}


def test_olive_gets_the_official_apis_spelling(cli):
    words = "export", "+profile=stock", "providers=[{tensorrt:{trt_fp16_enable:true}}]", "to=olive"
    settings = json.loads(cli(*words).out)["config"]["inference_settings"]
    assert settings["provider_options"] == [{"trt_fp16_enable": "true"}]


def test_real_options_and_providers_draw_no_warning(cli):
    providers = "providers=[cann,{cuda:{enable_cudnn:false}},cpu]"
    assert cli("check", providers, "depth=files", "strict=true").status == 0


def test_a_built_in_provider_need_not_be_in_our_table(dense):
    assert (
        built_in_name(provider("vsinpu"), ["VSINPUExecutionProvider"]) == "VSINPUExecutionProvider"
    )
    # Unlike monkeypatch, this puts the table back in its order, which the generated schema shows.
    with mock.patch.dict(KNOWN_PROVIDERS):
        del KNOWN_PROVIDERS["azure"]
        session = ortcfg.InferenceSession(dense, profile={"providers": ["AzureExecutionProvider"]})
    assert session.get_providers()[0] == "AzureExecutionProvider"


def test_plugins_are_found_under_their_real_module_names(tmp_path, monkeypatch):
    modules = {
        "qnn": "onnxruntime_qnn",
        "nvtensorrtrtx": "onnxruntime_ep_nv_tensorrt_rtx",
        "future": "onnxruntime_ep_future",
    }
    for module in modules.values():
        Path(f"{module}.py").write_text("def get_library_path(): return __file__")
    monkeypatch.syspath_prepend(tmp_path)
    assert set(modules) <= set(installed_plugins())
    for name, module in modules.items():
        assert Path(plugin_library(planned_provider(provider(name)))).stem == module
        monkeypatch.delitem(sys.modules, module)


def test_a_flood_of_options_is_refused():
    with pytest.raises(ortcfg.ProfileError, match="limit of 128 options"):
        provider({"cuda": {f"option{n}": 1 for n in range(5000)}})


@pytest.mark.parametrize("version, folder", [("12.8", "cublas"), ("13.0", "cu13")])
def test_cuda_libraries_from_pip_are_loaded_for_the_runtimes_version(version, folder):
    Path("site/onnxruntime/capi").mkdir(parents=True)
    Path("site/onnxruntime/__init__.py").touch()
    Path("site/onnxruntime/capi/build_and_package_info.py").write_text(
        f"cuda_version = {version!r}"
    )
    for place, major in (("cublas", 12), ("cu13", 13)):
        library = Path(f"site/nvidia/{place}/lib/libcublas.so.{major}")
        library.parent.mkdir(parents=True)
        assert run("cc", "-shared", "-xc", "/dev/null", "-o", library).returncode == 0
    loaded = python("""
        sys.path.insert(0, "site")
        from ortcfg.machine.cuda_libraries import preload
        def loaded():
            return {line.split("/")[-3] for line in open("/proc/self/maps") if "cublas" in line}
        preload("webgpu")
        assert not loaded()
        preload("cuda")
        print(*loaded())
    """)
    assert loaded == folder
