"""A profile on an official session that has options of its own."""

import json
import os
import queue
import threading
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import InferenceSession, OrtValue, RunOptions, SessionOptions

import ortcfg
from ortcfg.machine import processor
from tests import models
from tests.models import FLOAT, X, dense_result, node, tensor
from tests.processes import needs_runtime, python, run, script
from tests.session.test_session import CPU_PROFILES

THREADS, SPINNING = "session.intra_op_num_threads", "session.intra_op.allow_spinning"
HUGE_PAGES = "env.huge_pages"
SHRINKAGE = "run.memory.enable_memory_arena_shrinkage"
CPU = "CPUExecutionProvider"


def options_with(entries=None, **attributes):
    options = SessionOptions()
    for name, value in attributes.items():
        setattr(options, name, value)
    for name, text in (entries or {}).items():
        options.add_session_config_entry(name, text)
    return options


def assert_dense(session):
    np.testing.assert_allclose(session.run(None, {"x": X})[0], dense_result(), atol=1e-4)


def cache_of(session):
    return ortcfg.describe(session)["cache"]


@pytest.mark.parametrize("name", [*CPU_PROFILES, "many_models"])
def test_every_shipped_cpu_profile_applies_whole(dense, name):
    with ortcfg.patch(name, strict=True):
        for _cold_then_warm in range(2):
            session = InferenceSession(dense, options_with(), [CPU])
            assert_dense(session)
            assert session._model_path == str(dense)
            assert set(ortcfg.describe(session)["skipped"]) <= {HUGE_PAGES}  # It needs `run`.


@pytest.mark.parametrize("made_under_the_patch", [True, False])
def test_the_profile_wins_the_rest_stays_and_the_original_is_unchanged(dense, made_under_the_patch):
    def make():
        entries = {SPINNING: "1", "some.future.key": "kept", "session.disable_prepacking": "true"}
        options = options_with(
            entries, logid="mine", enable_mem_reuse=False, intra_op_num_threads=5
        )
        options.add_free_dimension_override_by_name("batch", 2)
        return options

    earlier = make()
    with ortcfg.patch({THREADS: 3, SPINNING: False}, strict=True):
        given = make() if made_under_the_patch else earlier
        session = InferenceSession(dense, given)
    used = session.get_session_options()
    assert (used.intra_op_num_threads, used.logid, used.enable_mem_reuse) == (3, "mine", False)
    entries = [SPINNING, "some.future.key", "session.disable_prepacking"]
    assert list(map(used.get_session_config_entry, entries)) == ["0", "kept", "true"]
    assert session.get_inputs()[0].shape == [2, 64]
    assert (given.intra_op_num_threads, given.get_session_config_entry(SPINNING)) == (5, "1")
    sources = ortcfg.describe(session)["sources"]
    assert (sources["session.logid"], sources[THREADS]) == ("program", "Profile")


@pytest.mark.parametrize("asked, expected", [(0, 4), (1, 1), (4, 4), (128, 4), (5000, 4), (-1, 4)])
@pytest.mark.parametrize("profile", ["default", "many_models"])
def test_auto_is_a_ceiling(dense, monkeypatch, profile, asked, expected):
    monkeypatch.setenv("ORT_INTRA_OP_NUM_THREADS", "4")
    with ortcfg.patch(profile, strict=True):
        session = InferenceSession(dense, options_with(intra_op_num_threads=asked))
    assert session.get_session_options().intra_op_num_threads == expected
    assert ortcfg.describe(session)["settings"][THREADS] == expected


def test_a_shared_pool_becomes_own_pools_that_do_not_spin(dense):
    patched = ortcfg.InferenceSession(dense, profile="many_models").get_session_options()
    for options in (patched, ortcfg.onnxruntime_options("many_models", allow_loss=True)):
        assert options.get_session_config_entry(SPINNING) == "0"
        assert options.intra_op_num_threads >= 1
    assert_dense(InferenceSession(dense))  # With the official shared pool, this would fail.


def test_a_key_that_has_nothing_to_do_is_skipped_in_silence(dense, caplog, capfd):
    with ortcfg.patch("low_memory", strict=True):
        for _ in range(3):
            session = InferenceSession(dense, options_with(enable_cpu_mem_arena=False))
            assert_dense(session)
    described = ortcfg.describe(session)
    assert (list(described["skipped"]), described["cache"]) == ([SHRINKAGE, HUGE_PAGES], "hit")
    assert not caplog.records and capfd.readouterr() == ("", "")


def test_a_key_that_cannot_apply_is_skipped_with_one_warning(dense, caplog):
    profile = {"free_dimensions.absent": 2}
    with ortcfg.patch(profile):
        for _ in range(3):
            assert_dense(InferenceSession(dense))
    assert ["free_dimensions.absent" in record.message for record in caplog.records] == [True]
    with ortcfg.patch(profile, strict=True), pytest.raises(ortcfg.ProfileError, match="absent"):
        InferenceSession(dense)


@pytest.mark.parametrize(
    "key, value",
    [
        ("env.log_id", "mine"),
        ("session.set_denormal_as_zero", True),
        ("free_dimensions.absent", 2),
        ("custom_ops_libraries", ["absent.so"]),
        ("session.optimized_model_filepath", "dense.onnx"),
        ("session.intra_op_num_threads", 2),
    ],
)
def test_the_guards_skip_only_their_key(dense, key, value):
    content, cpu = dense.read_bytes(), str(min(os.sched_getaffinity(0)) + 1)
    pinned = {"session.intra_op_thread_affinities": f"{cpu};{cpu}"}
    with ortcfg.patch({key: value, "session.logid": "applied"}):
        session = InferenceSession(dense, options_with(pinned, intra_op_num_threads=3))
    assert_dense(session)
    assert list(ortcfg.describe(session)["skipped"]) == [key]
    assert session.get_session_options().logid == "applied" and dense.read_bytes() == content


def test_config_from_the_model_skips_the_profile(dense, monkeypatch, caplog):
    monkeypatch.setenv("ORT_LOAD_CONFIG_FROM_MODEL", "1")
    described = ortcfg.describe(ortcfg.InferenceSession(dense, profile="fast_start"))
    assert set(described["skipped"]) == set(ortcfg.load_profile("fast_start"))
    assert "would discard" in caplog.text


@pytest.mark.skipif(not processor.is_x86(), reason="an x86 feature")
def test_a_model_that_would_give_wrong_numbers_is_refused_even_when_lenient(monkeypatch):
    ports = [[tensor(name, FLOAT, [1, 32, 8, 8])] for name in "xy"]
    weights = {"w": np.ones((32, 32, 1, 1), np.float32)}
    model = models.model([node("Conv", ["x", "w"], ["y"])], *ports, weights).SerializeToString()
    saving = {"optimized_model_filepath": "saved.onnx", "graph_optimization_level": "all"}
    ortcfg.InferenceSession(model, profile={"session": saving})
    monkeypatch.setattr(processor, "block_layout", lambda: "another CPU")
    with pytest.raises(ortcfg.ProfileError, match="wrong numbers"):
        ortcfg.InferenceSession("saved.onnx")


@needs_runtime(21)
def test_the_program_never_sees_the_cache(tmp_path):
    built = models.dense()
    built.graph.output[0].type.tensor_type.ClearField("shape")
    path = models.save(built, tmp_path / "m.onnx", weights="w.bin")
    alone = InferenceSession(path)
    with ortcfg.patch("fast_start", strict=True):
        for state in ("built", "hit", "hit"):
            session = InferenceSession("m.onnx")
            assert (cache_of(session), session._model_path) == (state, "m.onnx")
        options = session.get_session_options()
        assert (
            options.graph_optimization_level == alone.get_session_options().graph_optimization_level
        )
        assert options.optimized_model_filepath == ""
        assert_dense(InferenceSession(path, options))
    assert session.get_outputs()[0].shape == alone.get_outputs()[0].shape
    assert session.get_modelmeta().custom_metadata_map == {"owner": "tests"}
    models.save(models.dense(seed=1), path)
    session.set_providers([CPU])
    assert cache_of(session) == "built"
    np.testing.assert_allclose(session.run(None, {"x": X})[0], dense_result(seed=1), atol=1e-4)


def test_the_key_covers_what_the_program_sets(dense):
    def with_dimension(method, name):
        options = SessionOptions()
        getattr(options, f"add_free_dimension_override_by_{method}")(name, 2)
        return options

    basic = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with ortcfg.patch("fast_start", strict=True):
        for state in ("built", "hit"):
            for keywords in [
                {},
                {"sess_options": options_with(graph_optimization_level=basic)},
                {"sess_options": options_with({"some.future.key": "1"})},
                {"sess_options": options_with(enable_mem_reuse=False)},
                {"sess_options": with_dimension("name", "batch")},
                {"sess_options": with_dimension("denotation", "DATA_BATCH")},
                {"disabled_optimizers": ["MatMulAddFusion"]},
            ]:
                assert cache_of(InferenceSession(dense, **keywords)) == state, keywords
        everything = onnxruntime.get_available_providers()
        assert cache_of(InferenceSession(dense, options_with(logid="a"), everything)) == "hit"


@pytest.mark.parametrize("made_under_the_patch", [True, False])
def test_weights_from_memory_are_used_and_never_cached(dense, made_under_the_patch):
    zeros = OrtValue.ortvalue_from_numpy(np.zeros((64, 64), np.float32))

    def make():
        options = options_with(graph_optimization_level=onnxruntime.GraphOptimizationLevel(0))
        options.add_initializer("w", zeros)
        return options

    earlier = make()
    [expected] = InferenceSession(dense, earlier).run(None, {"x": X})
    with ortcfg.patch("fast_start"):
        session = InferenceSession(dense, make() if made_under_the_patch else earlier)
    np.testing.assert_array_equal(session.run(None, {"x": X})[0], expected)
    assert not np.allclose(expected, dense_result())
    assert list(ortcfg.describe(session)["skipped"]) == ["cache.enabled"]


@needs_runtime(21)
def test_bytes_with_the_programs_own_weights_folder(tmp_path):
    for seed in (0, 1, 0):
        path = models.save(models.dense(seed), tmp_path / f"{seed}/m.onnx", weights="weights.bin")
        folder = {"session.model_external_initializers_file_folder_path": str(path.parent)}
        with ortcfg.patch("fast_start", strict=True):
            session = InferenceSession(path.read_bytes(), options_with(folder))
        np.testing.assert_allclose(
            session.run(None, {"x": X})[0], dense_result(seed=seed), atol=1e-4
        )
        (path.parent / "weights.bin").unlink()


def test_a_program_that_saves_its_model_gets_its_file(dense):
    with ortcfg.patch("fast_start"):
        session = InferenceSession(dense, options_with(optimized_model_filepath="mine.onnx"))
    assert cache_of(session) == "skipped" and onnx.load("mine.onnx").graph.initializer


@pytest.mark.parametrize("made_under_the_patch", [True, False])
def test_a_program_that_profiles_gets_one_trace(dense, made_under_the_patch):
    earlier = options_with(enable_profiling=True)
    with ortcfg.patch("fast_start"):
        given = options_with(enable_profiling=True) if made_under_the_patch else earlier
        session = InferenceSession(dense, given)
    assert_dense(session)
    trace = Path(session.end_profiling())
    assert list(Path().glob("*.json")) == [trace] and json.loads(trace.read_text())


def test_both_lists_of_disabled_optimizers_hold(tmp_path):
    built = models.dense()
    built.graph.node[1].input[1] = "negated"
    built.graph.node.insert(0, node("Neg", ["b"], ["negated"]))
    profile = {
        "optimization.disable_specified_optimizers": "ConstantFolding",
        "session": {"optimized_model_filepath": "saved.onnx", "graph_optimization_level": "basic"},
    }
    model = built.SerializeToString()
    ortcfg.InferenceSession(model, profile=profile, disabled_optimizers=["MatMulAddFusion"])
    assert {"Neg", "MatMul"} <= {node.op_type for node in onnx.load("saved.onnx").graph.node}


def test_providers(dense, caplog):
    azure = "AzureExecutionProvider"
    assert ortcfg.InferenceSession(dense, None, [azure, CPU]).get_providers() == [azure, CPU]
    chosen = ortcfg.InferenceSession(dense, None, [azure], profile={"providers": ["cpu"]})
    assert chosen.get_providers() == [CPU]
    profile = {"providers": ["cuda", {"azure": {"a": "ours", "b": "ours"}}]}
    merged = ortcfg.InferenceSession(
        dense, None, [(azure, {"b": "theirs", "c": 1})], profile=profile
    )
    described = ortcfg.describe(merged)
    assert described["settings"]["providers"] == [{"azure": {"a": "ours", "b": "ours", "c": "1"}}]
    assert merged.get_providers() == [azure, CPU] and "cuda" in described["skipped"]["providers"]
    assert "onnxruntime-gpu" in caplog.text
    with ortcfg.patch("cuda", strict=True), pytest.raises(ortcfg.ProfileError, match="cuda"):
        InferenceSession(dense)


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_the_program_does_not_get_is_a_warning(dense, caplog):
    session = ortcfg.InferenceSession(
        dense, None, ["CUDAExecutionProvider", CPU], profile="fast_start"
    )
    assert "asked for CUDAExecutionProvider" in caplog.text and cache_of(session) == "built"


def test_the_official_fallback_plans_again_without_the_profiles_providers(dense):
    session = ortcfg.InferenceSession(dense, profile={"providers": ["azure", "cpu"], THREADS: 3})
    session.set_providers(session._fallback_providers)  # This is what a failed run does.
    assert session.get_providers() == [CPU]
    assert session.get_session_options().intra_op_num_threads == 3


def run_async(session, feed, options):
    done = threading.Event()
    session.run_async(None, feed, lambda *_: done.set(), None, options)
    assert done.wait(60)


def run_with_binding(session, feed, options):
    binding = session.io_binding()
    binding.bind_cpu_input("x", feed["x"])
    binding.bind_output("y")
    session.run_with_iobinding(binding, options)
    np.testing.assert_allclose(binding.copy_outputs_to_cpu()[0], dense_result(), atol=1e-4)


def run_with_values(session, feed, options):
    session.run_with_ort_values(None, {"x": OrtValue.ortvalue_from_numpy(feed["x"])}, options)


def run_plainly(session, feed, options):
    session.run(None, feed, options)


@pytest.mark.parametrize("run_once", [run_plainly, run_with_values, run_with_binding, run_async])
def test_run_keys_serve_each_run_that_brings_no_options(dense, run_once):
    profile = {THREADS: 2, SHRINKAGE: "cpu:0", "run.logid": "ours"}
    with ortcfg.patch(profile, strict=True):
        session = InferenceSession(dense)
    run_once(session, {"x": X}, None)
    assert session._sess.default_run_options.get_run_config_entry(SHRINKAGE[4:]) == "cpu:0"
    session._sess.default_run_options.terminate = True
    run_once(session, {"x": X}, RunOptions())
    if run_once is not run_async:
        with pytest.raises(Exception, match="terminate"):
            run_once(session, {"x": X}, None)


def test_without_run_keys_nothing_of_ours_is_on_the_run_path(dense):
    alone = InferenceSession(dense)
    with ortcfg.patch("fast_start"):
        session = InferenceSession(dense)
        assert session._sess.run.__func__ is alone._sess.run.__func__ and "run" not in vars(session)
        assert not hasattr(InferenceSession.run, "__wrapped__")


def test_the_shared_arena_and_the_log_level(dense):
    python(f"""
        limited = ortcfg.InferenceSession({str(dense)!r}, profile={{"env.arena.max_mem": "4MiB"}})
        limited.run(None, {{"x": x}})
        try: limited.run(None, {{"x": np.ones((40_000, 64), "f")}})
        except Exception as error: assert "memory" in str(error)
        else: raise AssertionError
        other = ortcfg.InferenceSession({str(dense)!r}, profile={{"env.arena.max_mem": "8MiB"}})
        assert list(ortcfg.describe(other)["skipped"]) == ["env.arena.max_mem"]
    """)
    logging = f"ortcfg.InferenceSession({str(dense)!r}, profile={{'env.log_level': 'info'}})"
    assert "[I:onnxruntime" in run(*script(logging)).stderr


def test_a_model_from_a_pipe_is_left_to_the_runtime(dense, caplog):
    reader, writer = os.pipe()
    with open(writer, "wb") as file:
        file.write(dense.read_bytes())
    with open(reader), ortcfg.patch("fast_start"):
        assert_dense(InferenceSession(f"/dev/fd/{reader}"))
    assert "not an ordinary file" in caplog.text


@pytest.mark.parametrize("profile", ["low_cpu", ["low_memory", "low_cpu"]])
def test_run_async_works_where_the_profile_leaves_one_thread(dense, profile):
    with ortcfg.patch(profile, strict=True):
        session = InferenceSession(
            dense, options_with(intra_op_num_threads=2, log_severity_level=4)
        )
    answers = queue.Queue()
    for x in (X, X[:, :3].copy()):
        session.run_async(None, {"x": x}, lambda *answer: answers.put(answer), "mine")
    [y], data, error = answers.get(timeout=60)
    np.testing.assert_allclose(y, dense_result(), atol=1e-4)
    assert (data, error) == ("mine", "") and "invalid dimensions" in answers.get(timeout=60)[2]


def test_a_seeded_program_draws_the_same_numbers(tmp_path):
    nodes = [node("Identity", ["x"], ["a"]), node("RandomNormalLike", ["a"], ["y"])]
    ports = [tensor("x", FLOAT, [2, 64])], [tensor("y", FLOAT, [2, 64])]
    models.save(models.model(nodes, *ports), tmp_path / "m.onnx")
    python("""
        import onnxruntime
        def draw():
            onnxruntime.set_seed(7)
            return onnxruntime.InferenceSession("m.onnx").run(None, {"x": x})[0]
        alone = draw()
        with ortcfg.patch("fast_start"):
            assert np.array_equal(draw(), alone) and np.array_equal(draw(), alone)
    """)


def test_shrinkage_is_skipped_for_an_allocator_that_the_program_shares(dense):
    python(f"""
        import onnxruntime as ort
        device = ort.OrtAllocatorType.ORT_DEVICE_ALLOCATOR
        info = ort.OrtMemoryInfo("Cpu", device, 0, ort.OrtMemType.DEFAULT)
        ort.create_and_register_allocator(info, None)
        ortcfg.patch("low_memory")
        options = ort.SessionOptions()
        options.add_session_config_entry("session.use_env_allocators", "1")
        ort.InferenceSession({str(dense)!r}, options).run(None, {{"x": x}})
    """)


def test_set_providers_reads_the_programs_options_again(dense):
    with ortcfg.patch("fast_start", strict=True):
        options = SessionOptions()
        session = InferenceSession(dense, options)
        options.add_free_dimension_override_by_name("batch", 2)
        session.set_providers([CPU])
    session.set_providers([CPU])
    assert (session.get_inputs()[0].shape, cache_of(session)) == ([2, 64], "hit")


@pytest.mark.parametrize("theirs, expected", [(None, 3), (3, 3), (2, 2)])
def test_a_dimension_that_unseen_options_fix(dense, theirs, expected):
    options = SessionOptions()
    if theirs:
        options.add_free_dimension_override_by_name("batch", theirs)
    session = ortcfg.InferenceSession(dense, options, profile={"free_dimensions.batch": 3})
    assert session.get_inputs()[0].shape[0] == expected
    assert bool(ortcfg.describe(session)["skipped"]) == (expected != 3)


def test_disabled_optimizers_may_be_an_iterator(dense):
    saving = {"optimized_model_filepath": "saved.onnx", "graph_optimization_level": "basic"}
    disabled = iter(["MatMulAddFusion"])
    ortcfg.InferenceSession(dense, profile={"session": saving}, disabled_optimizers=disabled)
    assert onnx.load("saved.onnx").graph.node[0].op_type == "MatMul"


@pytest.mark.parametrize("cached", [False, True])
def test_one_models_rule_does_not_reach_the_next_through_its_options(dense, cached):
    rule = {"match": "dense.onnx", "free_dimensions.batch": 2, THREADS: 3}
    with ortcfg.patch({"models.a": rule, "cache.enabled": cached}, strict=True):
        options = InferenceSession(dense, options_with(logid="mine")).get_session_options()
        options.enable_mem_pattern = False
        options.add_session_config_entry(SPINNING, "0")
        described = ortcfg.describe(InferenceSession(dense.read_bytes(), options))
    theirs = {key for key, source in described["sources"].items() if source == "program"}
    assert theirs == {"session.logid", "session.enable_mem_pattern", SPINNING}


@pytest.mark.parametrize("keyword", ["profiles", "configdir", "strict"])
def test_a_keyword_that_was_meant_for_us_is_not_swallowed(dense, keyword):
    with pytest.raises(ortcfg.ArgumentError, match=keyword):
        ortcfg.InferenceSession(dense, **{keyword: "low_cpu"})
