"""GenAI's files, where GenAI reads them in a way of its own."""

import json
from pathlib import Path

import pytest

import ortcfg
from ortcfg.formats.exchange import drift, export, import_file

THREADS, SPINNING = "session.intra_op_num_threads", "session.intra_op.allow_spinning"
FILE = "genai_config.json"


def imported(model, section=None):
    Path(FILE).write_text(json.dumps({"model": model}))
    found = import_file(FILE, section)
    return found.profile._settings.plain(), "\n".join(found.notes)


def decoder(**options):
    return {"decoder": {"session_options": options}}


def settings(provider):
    return ortcfg.Profile({"providers": [provider, "cpu"]})._settings


def exported(provider):
    document = json.loads(export(settings(provider), "genai").text)
    [written] = document["model"]["decoder"]["session_options"]["provider_options"]
    return written


SPELLINGS = "True true TRUE False false on Off yes n null ~ 1 0 010 -0 +1 1.10 1e3 0x10 1_0 1:30"


@pytest.mark.parametrize("provider", ["OpenVINO", "cuda", "QNN"])
def test_a_value_that_we_do_not_interpret_keeps_its_spelling(cli, provider):
    options = {f"option{n}": text for n, text in enumerate([*SPELLINGS.split(), "", " a ", "${x}"])}
    model = decoder(provider_options=[{provider: options}])
    imported(model)
    assert cli("import", f"source={FILE}", "output=conf/profile/chat.yaml").status == 0
    words = "--config-dir", "conf", "+profile=chat"
    assert cli("export", *words, "to=genai").json == {"model": model}
    for _composed_then_stored in range(2):
        profile = ortcfg.load_profile("chat", config_dir="conf")
        assert profile["providers"][0].option_texts == options
    assert list(drift(profile._settings, FILE)) == []


def test_olives_values_keep_their_spelling_too():
    options = {"a": "True", "b": "false", "c": True}
    inference = {"execution_provider": ["QNNExecutionProvider"], "provider_options": [options]}
    Path("file.json").write_text(json.dumps({"config": {"inference_settings": inference}}))
    [provider] = import_file("file.json").profile["providers"]
    assert provider.option_texts == {"a": "True", "b": "false", "c": "True"}


@pytest.mark.parametrize(
    "provider, option, ours, theirs, differs",
    [
        ("OpenVINO", "enable_causallm", "True", "True", False),
        ("OpenVINO", "enable_causallm", True, "True", False),
        ("OpenVINO", "enable_causallm", "True", "true", True),
        ("OpenVINO", "enable_causallm", True, "true", True),
        ("OpenVINO", "enable_causallm", False, "False", False),
        ("OpenVINO", "disable_dynamic_shapes", True, "True", False),
        ("DML", "enable_graph_capture", False, "0", False),
        ("DML", "enable_graph_capture", False, "false", True),
        ("cuda", "enable_cuda_graph", True, "true", True),
        ("cuda", "use_tf32", True, "True", False),
        ("QNN", "enable_htp_shared_memory_allocator", True, "true", True),
        ("QNN", "unheard_of", "True", "true", True),
    ],
)
def test_two_spellings_differ_unless_they_are_read_alike(provider, option, ours, theirs, differs):
    imported(decoder(provider_options=[{provider: {option: theirs}}]))
    problems = drift(settings({provider: {option: ours}}), FILE)
    assert any(problem.severity == "error" for problem in problems) == differs


@pytest.mark.parametrize(
    "provider, option, spelling, flag, useless",
    [
        ("OpenVINO", "enable_causallm", "True", True, "true"),
        ("DML", "enable_graph_capture", "0", False, "false"),
        ("cuda", "enable_cuda_graph", "1", True, "True"),
    ],
)
def test_genais_own_switches(provider, option, spelling, flag, useless):
    assert exported({provider: {option: flag}}) == {provider: {option: spelling}}
    for text in (spelling, useless):
        found, notes = imported(decoder(provider_options=[{provider: {option: text}}]))
        assert exported(found["providers"][0]) == {provider: {option: text}}
        assert (f"acts only on {spelling!r}" in notes) == (text == useless)


@pytest.mark.parametrize(
    "ours, theirs",
    [
        ({"dml": {"device_id": 1}}, {"DML": {"device_index": "1"}}),
        ({"cuda": {"gpu_mem_limit": 9}}, {"cuda": {"gpu_mem_limit": "9"}}),
        (
            {"cuda": {"gpu_mem_limit": 9, "arena_extend_strategy": "kSameAsRequested"}},
            {"cuda": {"max_mem": "9", "arena_extend_strategy": "1"}},
        ),
    ],
)
def test_options_that_genai_applies_itself(ours, theirs):
    assert exported(ours) == theirs
    assert imported(decoder(provider_options=[theirs]))[0] == {"providers": [ours, "cpu"]}


@pytest.mark.parametrize(
    "theirs, ours, left_out",
    [
        ({"DML": {"device_id": "1"}}, "dml", "device_id"),
        ({"cuda": {"gpu_mem_limit": "9", "max_mem": "0"}}, "cuda", "gpu_mem_limit"),
        ({"cuda": {"initial_chunk_size_bytes": "9"}}, "cuda", "initial_chunk_size_bytes"),
        ({"QNN": {"library": "/its/own/option.so"}}, "qnn", "library"),
    ],
)
def test_options_that_do_not_reach_the_profile(theirs, ours, left_out):
    found, notes = imported(decoder(provider_options=[theirs]))
    assert found == {"providers": [ours, "cpu"]} and f"{left_out} is left out" in notes


@pytest.mark.parametrize(
    "profile, reason",
    [
        ({"providers": [{"dml": {"disable_metacommands": True}}]}, "does not hand"),
        ({"custom_ops_libraries": ["../ops.so"]}, "refuses a library"),
        ({"unchecked.config_entries": "1"}, "its own use"),
        ({"unchecked.run.terminate_session": "1"}, "its own use"),
    ],
)
def test_what_genai_would_not_apply_is_a_loss(profile, reason):
    with pytest.raises(ortcfg.ProfileError, match=reason):
        export(ortcfg.Profile(profile)._settings, "genai")


def test_the_entries_of_releases_up_to_0_10():
    old = decoder(
        config_entries={SPINNING: "0", "session.disable_quant_qdq": "0"},
        disable_quant_qdq=True,
        disable_cpu_ep_fallback=True,
        ep_context_embed_mode="1",
        use_env_allocators=True,
        provider_options=[{"qnn": {}}],
    )
    found, notes = imported(old)
    expected = {
        SPINNING: False,
        "session.disable_quant_qdq": False,
        "session.disable_cpu_ep_fallback": True,
        "ep.context_embed_mode": "1",
        "providers": ["qnn"],
    }
    assert ortcfg.Profile(found) == ortcfg.Profile(expected) and "up to 0.10" in notes
    assert imported(decoder(use_env_allocators=True))[0] == {"session.use_env_allocators": True}
    with pytest.raises(ortcfg.ProfileError, match="a string"):
        imported(decoder(config_entries={SPINNING: 0}))


def test_typed_options_given_as_entries():
    options = {
        THREADS: "3",
        "intra_op_num_threads": 2,
        "graph_optimization_level": "ORT_ENABLE_BASIC",
        "session.graph_optimization_level": "disable_all",
        "session.enable_profiling": "trace",
        "session.logid": "not an entry",
    }
    assert imported(decoder(**options))[0] == {
        THREADS: 3,
        "session.graph_optimization_level": "basic",
        "session.enable_profiling": True,
        "session.profile_file_prefix": "trace",
    }


def test_a_real_key_that_the_catalogue_lacks_is_not_called_unknown():
    entries = {"session.compile_only": "0", "ep.dml.enable_graph_capture": "1"}
    found, notes = imported(decoder(**entries))
    assert found == {f"unchecked.{key}": text for key, text in entries.items()}
    assert "unknown" not in notes


OF_THE_DECODER = {THREADS: 3, "providers": ["cuda", "cpu"]}
OWN = {"session_options": {"log_id": "own"}}


@pytest.mark.parametrize(
    "section, part, expected",
    [
        *((name, {}, OF_THE_DECODER) for name in ("vision", "speech", "encoder", "embedding")),
        ("vision", {"session_options": {}}, {}),
        ("vision", OWN, {"session.logid": "own"}),
        ("draft", {}, {}),
        ("decoder.pipeline.head", {}, OF_THE_DECODER),
        ("decoder.pipeline.head", OWN, {"session.logid": "own"}),
        (
            "decoder.pipeline.head",
            {"run_options": {"gpu_graph_id": "1"}},
            OF_THE_DECODER | {"run.gpu_graph_id": 1},
        ),
        ("vision.pipeline.vision_attn", {}, OF_THE_DECODER),
        ("vision.pipeline.vision_attn", OWN, {"session.logid": "own"}),
        ("vision.pipeline.vision_attn", OWN | {"run_on_cpu": True}, {}),
        ("vision.pipeline.patch_embed", OWN, {}),
    ],
)
def test_whose_options_a_part_opens_with(section, part, expected):
    model = decoder(intra_op_num_threads=3, provider_options=[{"cuda": {}}])
    model["decoder"]["run_options"] = {"disable_synchronize_execution_providers": "1"}
    owner, _, stage = section.partition(".pipeline.")
    part = part | {"filename": "part.onnx"}
    model.setdefault(owner, {}).update({"pipeline": [{stage: part}]} if stage else part)
    assert imported(model, section)[0] == expected


def test_a_stage_can_add_to_the_decoders_options():
    model = decoder(
        intra_op_num_threads=3,
        inter_op_num_threads=2,
        log_id="decoder",
        custom_ops_library="/a.so",
        provider_options=[{"cuda": {}}, {"QNN": {"a": "decoder", "b": "decoder"}}],
        **{SPINNING: "0", "ep.context_node_name_prefix": "decoder"},
    )
    own = {
        "inter_op_num_threads": 0,
        "log_id": "stage",
        "custom_ops_library": "/b.so",
        "provider_options": [{"qnn": {"b": "stage"}}],
        "ep.context_node_name_prefix": "",
    }
    stage = {"inherit_session_options": True, "session_options": own}
    model["decoder"]["pipeline"] = {"head": stage}
    assert imported(model, "decoder.pipeline.head")[0] == {
        THREADS: 3,
        SPINNING: False,
        "session.logid": "stage",
        "custom_ops_libraries": ["/a.so", "/b.so"],
        "providers": [{"qnn": {"a": "decoder", "b": "stage"}}, "cuda", "cpu"],
    }


def test_a_joiners_own_providers_are_reported():
    model = {"joiner": {"session_options": {"provider_options": [{"cuda": {}}]}}}
    assert "passes over a joiner's" in imported(model, "joiner")[1]


def test_openvinos_cache_lies_in_the_models_folder():
    provider = {"OpenVINO": {"cache_dir": "blobs"}}
    assert "'blobs' in the model's folder" in imported(decoder(provider_options=[provider]))[1]
    assert "'blobs' in the model's folder" in export(settings(provider), "genai").notes[-1]
