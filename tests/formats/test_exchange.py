import json
import shlex
from pathlib import Path

import pytest

import ortcfg
from ortcfg.formats.exchange import (
    READABLE,
    WRITABLE,
    drift,
    export,
    import_file,
    require_only_an_export,
)
from ortcfg.settings.catalogue import CATALOGUE
from tests import samples

LEVEL, THREADS = "session.graph_optimization_level", "session.intra_op_num_threads"

TRITON = """# A whole config, in several of the spellings that protobuf allows.
name: "embedder"
platform: "onnxruntime_onnx"
max_batch_size: 8
input [ { name: "ids" data_type: TYPE_INT64 dims: [ -1 ] } ]
dynamic_batching { }
optimization { graph : { level : 2 } }
parameters: [ { key: "intra_op_thread_count", value: { string_value: "4" } } ]
parameters < key: 'enable_mem_arena' value < string_value: 'Of' 'f' > >
parameters { key: "inter_op_thread_count" value: { string_value: "0" } }
parameters { key: "session.intra_op.allow_spinning" value: { string_value: "0" } }
"""


def settings(mapping):
    return ortcfg.Profile(mapping)._settings


def imported(content, section=None):
    text = content if isinstance(content, str) else json.dumps(content)
    Path("file").write_text(text, "utf-8", newline="")
    found = import_file("file", section)
    return found.profile._settings.plain(), "\n".join(found.notes)


def genai(**options):
    return {"model": {"decoder": {"session_options": options}}}


def sample_profile(key):
    companions = {
        "session.intra_op_thread_affinities": {THREADS: 2},
        "session.disable_cpu_ep_fallback": {"providers": ["cuda"]},
        "session.profile_file_prefix": {"session.enable_profiling": True},
    }
    kind, default = CATALOGUE[key].kind, CATALOGUE[key].default
    unusual = (v for v in [*samples.values(key), ["cuda"]] if kind.parse(v) != default)
    return settings({key: next(unusual)} | companions.get(key, {}))


@pytest.mark.parametrize("to", WRITABLE)
def test_every_setting_is_mapped_or_declared_unsupported(to):
    tool, empty = WRITABLE[to], export(settings({}), to).text
    assert not tool.mapped & tool.unsupported
    for key in samples.KEYS:
        profile = sample_profile(key)
        text, lost, _ = export(profile, to, allow_loss=True)
        is_loss = not tool.maps(key) and key != "env.huge_pages"  # A wish never makes one.
        assert (key in [loss.key for loss in lost]) == is_loss, key
        if tool.maps(key):
            assert text != empty, key
        if tool.maps(key) and to in READABLE:
            Path("file").write_text(text, "utf-8")
            assert key in import_file("file").profile, key
            assert [p for p in drift(profile, "file") if "is unknown" not in p.message] == []


@pytest.mark.parametrize(
    "level, triton, olive, genai_",
    [("disabled", 2, 0, "DISABLE_ALL"), ("basic", -1, 1, "BASIC"), ("extended", 1, 2, "EXTENDED")],
)
def test_levels_in_each_tools_own_numbers(level, triton, olive, genai_):
    texts = {to: export(settings({LEVEL: level}), to).text for to in WRITABLE}
    assert f"level: {triton}\n" in texts["triton"]
    assert f'"graph_optimization_level": {olive}\n' in texts["olive"]
    assert genai_ in texts["genai"] and texts["perf_test"] == f"-o {olive}\n"


def test_export_lists_every_loss_and_writes_nothing(cli):
    words = "export", "+profile=low_memory", "to=triton", "output=config.pbtxt"
    refused = cli(*words)
    assert refused.status == 1 and not Path("config.pbtxt").exists()
    lost = [THREADS, "session.force_spinning_stop", "cache.enabled"]
    assert all(key in refused.err for key in lost)
    assert cli(*words, "allow_loss=true", "format=json").json["lost"] == lost
    assert "enable_mem_pattern" in Path("config.pbtxt").read_text()


@pytest.mark.parametrize("to", READABLE)
def test_gpu_providers_go_there_and_back(to):
    tensorrt = {"device_id": 1, "trt_fp16_enable": True, "trt_engine_cache_path": 'a "b"\n}'}
    cuda = {"device_id": 1, "gpu_mem_limit": 2**31, "arena_extend_strategy": "kSameAsRequested"}
    providers = [{"tensorrt": tensorrt}, {"cuda": cuda | {"use_tf32": 0}}, "cpu"]
    profile = settings({"providers": providers[1:] if to == "genai" else providers})
    assert imported(export(profile, to).text)[0] == profile.plain()


def test_perf_test_flags_stay_words():
    profile = {"session": {"intra_op_num_threads": 2, "enable_cpu_mem_arena": False}}
    awkward = {"custom_ops_libraries": ["$(x) y.so"], "session.force_spinning_stop": True}
    assert shlex.split(export(settings(profile | awkward), "perf_test").text) == [
        *("-x", "2", "-A", "-R", "$(x) y.so", "-C", "session.force_spinning_stop|1")
    ]
    with pytest.raises(ortcfg.ProfileError, match="splits its pairs"):
        export(settings({"unchecked.a": "b c|d"}), "perf_test")


def test_json_is_what_profile_takes(cli):
    exported = cli("export", "+profile=tensorrt", "to=json").json
    assert ortcfg.Profile(exported) == ortcfg.load_profile("tensorrt")


@pytest.mark.parametrize(
    "saved", [TRITON, TRITON.replace("\n", "\r"), "\ufeff" + TRITON.replace("\n", "\r\n")]
)
def test_a_whole_triton_config(saved):
    found, notes = imported(saved)
    assert found == {LEVEL: "disabled", THREADS: 4, "session.enable_cpu_mem_arena": False}
    assert "session.intra_op.allow_spinning is left out" in notes


def test_tritons_cuda_options():
    config = """
    parameters { key: "cudnn_conv_algo_search" value { string_value: "1" } }
    optimization { execution_accelerators { gpu_execution_accelerator [
      { name: "cuda" parameters { key: "gpu_mem_limit" value: "9" } } ] } }
    """
    found, notes = imported(config + "instance_group { kind: KIND_GPU gpus: 2 }")
    cuda = {"device_id": 2, "cudnn_conv_algo_search": "HEURISTIC"}
    assert found == {"providers": [{"cuda": cuda}, "cpu"]} and "gpu_mem_limit is left out" in notes
    found, notes = imported(config + "instance_group { kind: KIND_CPU }")
    assert found == {} and "without a GPU instance" in notes


def test_entries_are_imported_as_the_runtime_reads_them():
    entries = {
        "session.intra_op.allow_spinning": "true",
        "optimization.disable_specified_optimizers": "ConstantFolding,ConstantSharing",
        "memory.enable_memory_arena_shrinkage": "cpu:0",
        "cache.enabled": "1",
        "session.force_spining_stop": "1",
    }
    found, notes = imported(genai(intra_op_num_threads=2, **entries))
    assert found == {
        THREADS: 2,
        "session.intra_op.allow_spinning": False,
        "unchecked.session.force_spining_stop": "1",
    }
    assert all(name in notes for name in entries)


def test_genai_sections():
    document = genai(log_id="text")
    document["model"]["vision"] = {"session_options": {"provider_options": [{"CUDA": {}}]}}
    found, notes = imported(document)
    assert found == {"session.logid": "text"} and "vision" in notes and "half of" in notes
    assert imported(document, "vision")[0] == {"providers": ["cuda", "cpu"]}
    with pytest.raises(ortcfg.ArgumentError, match="decoder, vision"):
        imported(document, "speech")


def test_olive():
    options = {"graph_optimization_level": 2, "intra_op_num_threads": None, "enable_mem_pattern": 0}
    inference = {"execution_provider": [["CUDAExecutionProvider", {"device_id": 1}]]}
    document = {"config": {"inference_settings": inference | {"session_options": options}}}
    found, notes = imported(document)
    assert found == {"providers": [{"cuda": {"device_id": 1}}], LEVEL: "extended"}
    assert "enable_mem_pattern is left out" in notes
    assert imported({"type": "ONNXModel", "config": {"inference_settings": None}})[0] == {}


@pytest.mark.parametrize(
    "content, cause",
    [
        ("nonsense {", "not a Triton config"),
        ('backend: "pytorch"', "onnxruntime serves"),
        ('parameters { key: "execution_mode" value { string_value: "fast" } }', "whole number"),
        ('{"model": ', "not valid JSON"),
        pytest.param('{"a":' * 100_000, "nested too deeply", id="nesting"),
        pytest.param(" " * 2**21, "1024 KiB", id="size"),
        ({"config": {"model_components": []}}, "composite"),
        ("instance_group { kind: 9 }", "KIND_GPU"),
        pytest.param(genai(**{f"k{n}": "1" for n in range(1001)}), "1000 items", id="flood"),
        ({"other": 1}, "neither"),
        (genai(intra_op_num_threads="2"), "whole number"),
        (genai(graph_optimization_level=99), "ORT_ENABLE_ALL"),
        (genai(**{"session.force_spinning_stop": True}), "a string"),
        ({"config": {"inference_settings": {"session_options": []}}}, "an object"),
    ],
)
def test_a_bad_file_names_its_cause(content, cause):
    with pytest.raises(ortcfg.OrtcfgError, match=cause):
        imported(content)


def test_imported_text_never_becomes_an_interpolation(cli):
    Path("${oc.env:HOME}.json").write_text(json.dumps(genai(log_id="${oc.env:HOME}")))
    assert cli("import", r"source=\${oc.env:HOME}.json", "output=conf/profile/p.yaml").status == 0
    profile = ortcfg.load_profile("p", config_dir="conf")
    assert profile["session.logid"] == "${oc.env:HOME}" and "${oc.env" in profile.description


def test_drift(cli):
    Path("config.pbtxt").write_text(TRITON)
    cli("import", "source=config.pbtxt", "output=conf/profile/api.yaml")
    words = "check", "--config-dir", "conf", "+profile=api", "against=config.pbtxt"
    assert cli(*words).status == 0
    assert cli(*words, "session.enable_mem_pattern=true").status == 0
    assert "allow_spinning is left out" in cli(*words).err
    assert cli(*words, "cache.enabled=true").status == 1
    assert cli(*words, "cache.enabled=true", "allow_loss=true").status == 0
    assert "the profile leaves it unset" in cli(*words, f"~{LEVEL}").err
    Path("config.pbtxt").write_text(TRITON.replace('"4"', '"8"'))
    drifted = cli(*words)
    assert drifted.status == 1 and "has 8, and the profile has 4" in drifted.err


@pytest.mark.parametrize(
    "instances, providers, differs",
    [
        ("", ["cpu"], True),
        ("kind: KIND_CPU", ["cpu"], False),
        ("kind: KIND_GPU gpus: [0, 1]", [{"cuda": {"device_id": 0}}], True),
        ("kind: KIND_GPU gpus: [0, 1]", ["cuda"], False),
        ("kind: KIND_GPU gpus: 0", ["cuda"], False),
    ],
)
def test_drift_where_triton_chooses_the_devices(instances, providers, differs):
    Path("file").write_text(f"instance_group {{ {instances} }}")
    assert bool(list(drift(settings({"providers": providers}), "file"))) == differs


@pytest.mark.parametrize("to", WRITABLE)
def test_an_export_replaces_any_earlier_export(to):
    gpu = settings({"providers": [{"cuda": {"device_id": 1, "gpu_mem_limit": 9, "a": "#"}}]})
    for profile in [settings({}), gpu, *map(sample_profile, samples.KEYS)]:
        Path("file").write_text(export(profile, to, allow_loss=True).text, "utf-8")
        require_only_an_export("file", to)


@pytest.mark.parametrize(
    "to, content",
    [
        ("triton", TRITON),
        ("triton", '  name: "indented"'),
        ("triton", "dynamic_batching { }"),
        ("triton", "instance_group { kind: KIND_CPU count: 4 }"),
        ("triton", "instance_group { kind: KIND_GPU gpus: [0, 1] }"),
        ("triton", "optimization { graph { level: 1 } }  # Why it is 1."),
        ("triton", "optimization { eager_batching: true }"),
        ("triton", 'parameters { key: "mine" value { string_value: "1" } }'),
        ("genai", genai() | {"search": {}}),
        ("genai", {"model": {"decoder": {"filename": "m.onnx", "session_options": {}}}}),
        ("genai", {"model": {part: {"session_options": {}} for part in ("decoder", "vision")}}),
        ("olive", {"type": "ONNXModel", "config": {"inference_settings": {}}}),
        ("olive", {"config": {"inference_settings": {"io_bind": True}}}),
        ("json", {"name": "a package"}),
        ("json", genai()),
        ("perf_test", "onnxruntime_perf_test -x 2 model.onnx"),
        ("perf_test", "-x 2 -r 1000"),
        *((to, "session.logid: a profile") for to in WRITABLE),
        *((to, b"\x08\xff\xfe") for to in WRITABLE),
        pytest.param("json", "{}" + " " * 2**20 + "more", id="large"),
    ],
)
def test_an_export_replaces_nothing_else(cli, to, content):
    text = json.dumps(content) if isinstance(content, dict) else content
    before = text if isinstance(text, bytes) else text.encode()
    Path("file").write_bytes(before)
    ran = cli("export", "+profile=low_cpu", f"to={to}", "output=file", "overwrite=true")
    assert ran.status == 1 and "merge" in ran.err
    assert Path("file").read_bytes() == before


@pytest.mark.parametrize(
    "ours, theirs",
    [("coreml", "CoreML"), ("xnnpack", "XNNPACK"), ("migraphx", "MIGraphX"), ("azure", "AZURE")],
)
def test_genais_spellings_of_providers(ours, theirs):
    profile = settings({"providers": [ours, "cpu"]})
    text = export(profile, "genai").text
    assert json.loads(text) == genai(provider_options=[{theirs: {}}])
    found, notes = imported(text)
    assert found == profile.plain() and "refuses" not in notes
    assert f"it wants {theirs}" in imported(genai(provider_options=[{ours: {}}]))[1]


@pytest.mark.parametrize(
    "to, providers, reason, rest",
    [
        ("genai", ["tensorrt", "cuda"], "cannot load the provider tensorrt", '"cuda"'),
        ("perf_test", ["nvtensorrtrtx"], "cannot start", "\n"),
        ("perf_test", [{"migraphx": {"device_id": 1}}], "does not hand device_id", "-e migraphx\n"),
        ("perf_test", [{"xnnpack": {"intra_op_num_threads": 2}}], "not hand", "-e xnnpack\n"),
        ("triton", [{"cuda": {"device_id": 2**40}}], "device_id", "KIND_GPU"),
    ],
)
def test_what_a_tool_cannot_do_with_a_provider_is_a_loss(to, providers, reason, rest):
    text, [loss], _ = export(settings({"providers": providers}), to, allow_loss=True)
    assert reason in loss.message
    assert rest in text and "tensorrt" not in text


def test_tritons_custom_op_libraries():
    found, _ = imported('model_operations { op_library_filename: ["/a.so", "/b.so"] }')
    assert found == {"custom_ops_libraries": ["/a.so", "/b.so"]}


def olive(**inference):
    return {"config": {"model_path": "m.onnx", "inference_settings": inference}}


@pytest.mark.parametrize(
    "content, note",
    [
        (olive(provider_selection_policy="prefer_npu"), "provider_selection_policy is left out"),
        (olive(tuning_op_result=[{}]), "tuning_op_result is left out"),
        (olive(sesion_options={}), "sesion_options is left out"),
        (olive(session_options={"execution_mode": "parallel"}), "any value but 0 and 1"),
        (olive(session_options={"enable_profiling": "false"}), "any text as true"),
        (olive(execution_provider=["DmlExecutionProvider"]), "memory pattern off"),
        ({"config": {"use_ort_extensions": True}}, "use_ort_extensions is left out"),
        ({"config": {"external_initializers_file_name": "w.npz"}}, "external_initializers"),
        (genai(provider_options=[{"cpu": {"a": "1"}}]), "refuses options for the CPU"),
        (genai(provider_options=[{"tensorrt": {}}]), "cannot load"),
        (genai(custom_ops_library="ops.so"), "in the model's folder"),
        ("optimization { cuda { graphs: true } }", "optimization.cuda is left out"),
        ("instance_group { count: 3 }", "count is left out"),
    ],
)
def test_whatever_bears_on_the_session_is_reported(content, note):
    assert note in imported(content)[1]


def test_a_stage_of_a_genai_pipeline():
    profile, section = settings({"providers": ["NvTensorRtRtx", "cpu"]}), "decoder.pipeline.first"
    text = export(profile, "genai", section=section).text
    assert list(json.loads(text)["model"]["decoder"]["pipeline"][0]) == ["first"]
    assert imported(text, section)[0] == profile.plain()
