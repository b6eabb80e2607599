"""Each of these could destroy a file, hang or abort, so each runs in a process of its own."""

import os
import random

import numpy as np
import pytest

import ortcfg
from ortcfg.backends.capi.library import runtime
from ortcfg.machine import processor
from ortcfg.settings.catalogue import CATALOGUE
from tests import models, samples
from tests.processes import needs_runtime, python

SAVED = "session.optimized_model_filepath"
SAVED_WEIGHTS = "session.optimized_model_external_initializers_file_name"
x86 = pytest.mark.skipif(not processor.is_x86(), reason="an x86 feature")


@pytest.mark.parametrize(
    "settings",
    [
        {SAVED: "m/model.onnx"},
        {SAVED: "m/../m/./model.onnx"},
        {SAVED: "symbolic"},
        {SAVED: "hard"},
        {SAVED: "m/weights.bin"},
        {SAVED: "m/out.onnx", SAVED_WEIGHTS: "weights.bin"},
        {SAVED: "m/out.onnx", SAVED_WEIGHTS: "model.onnx"},
        {SAVED: "folder/out.onnx", SAVED_WEIGHTS: "weights.bin"},
        {SAVED: "out.onnx", SAVED_WEIGHTS: "m/weights.bin"},
        {"ep.context_enable": True, "ep.context_file_path": "hard"},
        {"session.collect_node_memory_stats_to_file": "weights.bin"},
        {"session.node_partition_config_file": "m/model.onnx"},
    ],
)
def test_no_setting_overwrites_the_model_or_its_weights(tmp_path, settings):
    path = models.save(models.dense(), tmp_path / "m/model.onnx", "weights.bin")
    os.symlink(path, "symbolic"), os.link(path, "hard"), os.symlink("m", "folder")
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    assert "would overwrite" in python(
        f"print(failure(ortcfg.Session, 'm/model.onnx', {settings}))"
    )
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


@x86
@pytest.mark.parametrize("order", ["flushing, exact", "exact, flushing"])
@pytest.mark.parametrize("count", [1, 2])
def test_denormals_are_flushed_for_one_session_only(tmp_path, order, count):
    ports = [models.tensor("x", models.FLOAT, None)], [models.tensor("y", models.FLOAT, None)]
    models.save(models.model([models.node("Add", ["x", "x"], ["y"])], *ports), tmp_path / "m.onnx")
    python(f"""
        tiny = np.full(1_000_000, 1e-40, np.float32)
        flushing, exact = True, False
        for flush in ({order}):
            settings = {{"intra_op_num_threads": {count}, "set_denormal_as_zero": flush}}
            [y] = ortcfg.Session("m.onnx", {{"session": settings}}).run(None, {{"x": tiny}})
            assert np.count_nonzero(y.view(np.int32)) == (0 if flush else tiny.size)
            assert (tiny + tiny).view(np.int32).all()
    """)


@pytest.mark.parametrize(
    "settings, survives",
    [
        ({"session.intra_op_num_threads": 1}, True),
        ({"session.intra_op_num_threads": 3}, True),
        ({"session": {"intra_op_num_threads": 1, "execution_mode": "parallel"}}, True),
        ({"env.thread_pool.intra_op_num_threads": 3}, False),
    ],
)
def test_nothing_hangs_after_a_fork(dense, settings, survives):
    python(
        f"""
        import signal
        session = ortcfg.Session({str(dense)!r}, {settings})
        session.run(None, {{"x": x}})
        time.sleep(0.5)  # the hang needs workers that are asleep
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
            session.run(None, {{"x": x}})
        else:
            signal.alarm(20)
            if {survives}:
                session.run(None, {{"x": x}})
            else:
                assert "before a fork" in failure(session.run, None, {{"x": x}})
            session.close()
            ortcfg.Session({str(dense)!r}, "latency").run(None, {{"x": x}})
        """
    )


def test_a_profile_travels_to_a_spawned_process():
    python("""
        import multiprocessing
        profile = ortcfg.load_profile("tensorrt")
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            assert pool.apply(ortcfg.Profile, (profile,)) == profile
    """)


def test_config_from_the_model_cannot_discard_a_profile(dense):
    code = f"print(failure(ortcfg.Session, {str(dense)!r}))"
    assert "would discard" in python(code, env={"ORT_LOAD_CONFIG_FROM_MODEL": 1})


@pytest.mark.parametrize("profile", ["latency", "many_models", "low_cpu"])
def test_exit_is_clean_with_daemon_threads_inside_run(tmp_path, profile):
    models.save(models.slow(), tmp_path / "m.onnx")
    for rows in (1, 40, 900):
        python(f"""
            session = ortcfg.Session("m.onnx", {profile!r})
            feed = {{"x": np.ones(({rows}, 256), "f")}}
            def call():
                while True: session.run(None, feed)
            for _ in range(3): threading.Thread(target=call, daemon=True).start()
            time.sleep(0.1)
        """)


def test_more_threads_than_the_address_space_holds_is_an_error(dense):
    message = python(f"""
        import resource
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
        print(failure(ortcfg.Session, {str(dense)!r}, {{"session.intra_op_num_threads": 1000}}))
    """)
    assert "ulimit -v" in message


def test_affinities_must_fit_the_allowed_cpus(dense):
    settings = {"intra_op_num_threads": 2, "intra_op_thread_affinities": "9999"}
    with pytest.raises(ortcfg.ProfileError, match="allowed ids"):
        ortcfg.Session(dense, {"session": settings})


@x86
def test_a_model_saved_for_one_vector_width_is_refused_on_another(monkeypatch):
    ports = [[models.tensor(name, models.FLOAT, [1, 32, 8, 8])] for name in "xy"]
    weights = {"w": np.ones((32, 32, 1, 1), np.float32)}
    model = models.model([models.node("Conv", ["x", "w"], ["y"])], *ports, weights)
    ortcfg.Session(
        model.SerializeToString(), {SAVED: "saved.onnx", "session.graph_optimization_level": "all"}
    )
    ortcfg.Session("saved.onnx")
    monkeypatch.setattr(processor, "block_layout", lambda: "another CPU")
    with pytest.raises(ortcfg.ProfileError, match="wrong numbers on another CPU"):
        ortcfg.Session("saved.onnx")


_OPEN_EACH = """
import ast, logging, pathlib
logging.disable()
ran = 0
for settings in ast.literal_eval(pathlib.Path("drawn").read_text()):
    print(settings, file=sys.stderr, flush=True)
    try:
        with ortcfg.Session(sys.argv[1], settings) as session:
            session.run(None, {"x": x})
        ran += 1
    except ortcfg.OrtcfgError:
        pass
print(ran)
"""
_SESSION_KEYS = [
    key
    for key in samples.KEYS
    if not key.startswith("env.") and CATALOGUE[key].since <= runtime().minor
]


def test_no_single_accepted_value_aborts_or_hangs(dense, tmp_path):
    drawn = [{key: value} for key in _SESSION_KEYS for value in samples.values(key)]
    (tmp_path / "drawn").write_text(repr(drawn), "utf-8")
    assert int(python(_OPEN_EACH, dense)) > len(drawn) / 3


@pytest.mark.parametrize("seed", range(6))
def test_no_drawn_profile_aborts_or_hangs(dense, tmp_path, seed):
    draw = random.Random(seed)

    def some(keys, count):
        return {key: draw.choice(samples.values(key)) for key in draw.sample(keys, count)}

    process = some(
        [key for key in samples.KEYS if key.startswith("env.") and "tele" not in key], seed
    )
    drawn = [process | some(_SESSION_KEYS, draw.randint(2, 8)) for _ in range(250)]
    (tmp_path / "drawn").write_text(repr([process, *drawn]), "utf-8")
    ran = int(python(_OPEN_EACH, dense))
    assert ran > 10 or process.get("env.arena.max_mem") == 1


@needs_runtime(23)
def test_a_library_that_is_no_plugin_is_an_error(dense):
    settings = {"providers": [{"mine": {"library": np._core._multiarray_umath.__file__}}]}
    assert "not available" in python(f"print(failure(ortcfg.Session, {str(dense)!r}, {settings}))")
