import gc
import random
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

import ortcfg
from ortcfg.backends.capi.library import runtime
from ortcfg.measure.inputs.generate import run_generated
from ortcfg.measure.outputs.difference import difference
from ortcfg.model.description import NodeArg
from tests import models
from tests.models import FLOAT, X, dense_result, node, tensor
from tests.processes import python

CPU_PROFILES = """stock default latency throughput low_cpu low_memory many_workers fast_start
reproducible debug""".split()
DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()


def identity(dtype="float32"):
    return ortcfg.Session(models.unary(element=helper.np_dtype_to_tensor_dtype(np.dtype(dtype))))


def through(session, value):
    return session.run(None, {"x": value})[0]


def assert_dense(session):
    np.testing.assert_allclose(through(session, X), dense_result(), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", CPU_PROFILES)
def test_every_shipped_cpu_profile_runs(dense, name, caplog):
    assert_dense(ortcfg.Session(dense, name))
    assert name == "stock" or not caplog.records


def test_models_as_paths_bytes_and_with_external_weights(tmp_path):
    path = models.save(models.dense(), tmp_path / "模型 é" / "m.onnx", weights="wéights.bin")
    for model in (path, str(path), models.dense().SerializeToString()):
        assert_dense(ortcfg.Session(model))


def test_an_ort_model(dense, tmp_path):
    saving = {"optimized_model_filepath": "m.ort", "graph_optimization_level": "basic"}
    ortcfg.Session(dense, {"session": saving})
    assert_dense(ortcfg.Session("m.ort", "fast_start"))
    assert_dense(ortcfg.Session((tmp_path / "m.ort").read_bytes()))


def test_a_name_is_a_handler_before_it_is_a_file(dense):
    used = []
    ortcfg.registry.register("latency", lambda options: used.append("named"))
    ortcfg.registry.register_default(lambda options: used.append("default"))
    ortcfg.Session(dense, "latency"), ortcfg.Session(dense), ortcfg.Session(dense, "low_cpu")
    assert used == ["named", "default"]
    with pytest.raises(ortcfg.ProfileNotFoundError, match="low_cpu"):
        ortcfg.Session(dense, "low-cpu")


def test_descriptions_equal_the_official_ones():
    built = models.dense()
    built.graph.input.append(tensor("b", FLOAT, [64]))
    for model in (built.SerializeToString(), models.classifier().SerializeToString()):
        ours, theirs = ortcfg.Session(model), onnxruntime.InferenceSession(model)
        for getter in ("get_inputs", "get_outputs", "get_overridable_initializers"):
            expected = [(n.name, n.type, n.shape) for n in getattr(theirs, getter)()]
            assert getattr(ours, getter)() == expected
        for name, value in ours.get_modelmeta()._asdict().items():
            assert getattr(theirs.get_modelmeta(), name) == value
        assert ours.get_providers() == ["CPUExecutionProvider"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_numeric_type_at_every_rank(dtype):
    session = identity(dtype)
    for shape in [(), (0,), (3,), (2, 0, 2), (2, 3, 1, 2)]:
        value = np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape)
        np.testing.assert_array_equal(through(session, value), value, strict=True)


def test_the_same_memory_is_read_anew_in_each_run_and_shape():
    session, memory = ortcfg.Session(models.unary("Neg")), np.zeros(12, "f")
    for shape in [(12,), (12,), (3, 4), (4, 3), (6,), (1,) * 8 + (12,), (0,), (), (12,)]:
        memory += np.arange(12)
        value = memory[: np.prod(shape, dtype=int)].reshape(shape)
        np.testing.assert_array_equal(through(session, value), -value, strict=True)


def test_strings():
    session = ortcfg.Session(models.unary(element=TensorProto.STRING))
    words = [["", "é漢"], ["a\0b", "x" * 1000]]
    for value in (words, np.array(words), np.array(words, object)):
        assert through(session, value).tolist() == words


def test_awkward_arrays():
    base = np.arange(24, dtype=np.float32).reshape(4, 6)
    unaligned = np.frombuffer(b"\0" + base.tobytes(), np.float32, offset=1)
    broadcast = np.broadcast_to(base[0], (3, 6))
    session = identity()
    for value in (base[::2, ::-1], base.T, unaligned, broadcast, base.astype(">f4"), base.tolist()):
        np.testing.assert_array_equal(through(session, value), value)


@pytest.mark.parametrize(
    "dtype, value",
    [
        ("float32", np.zeros(2)),
        ("float32", [np.array([1e300])]),
        ("float32", [10**400]),
        ("float32", [1j]),
        ("float32", [1, None]),
        ("float32", ["1.5"]),
        ("float16", [70_000]),
        ("bool", [2]),
        ("bool", [0.5]),
        ("int32", [np.array([2**31])]),
        ("int64", [2**63]),
        ("int64", [float("nan")]),
        ("int64", [float("inf")]),
        ("uint64", [-1]),
        ("uint8", [np.array([-1], np.int8)]),
        ("int64", np.zeros(2, np.int32)),
        ("int64", [1.5]),
        ("uint8", [256]),
        ("float32", [[1], [1, 2]]),
        ("float32", "text"),
    ],
)
def test_nothing_is_cast_in_silence(dtype, value):
    with pytest.raises(ortcfg.InputError, match="'x'"):
        through(identity(dtype), value)


@pytest.mark.parametrize(
    "dtype, value, expected",
    [
        ("float32", [np.array([0.1, 2]), np.array([3, np.inf])], [[0.1, 2], [3, np.inf]]),
        ("float32", ([1, 2], np.array([3, 4])), [[1, 2], [3, 4]]),
        ("float32", [2**70, Fraction(1, 2)], [2.0**70, 0.5]),
        ("float32", np.float64(0.1), 0.1),
        ("float16", [np.float64(0.1), True], [0.1, 1]),
        ("bool", [1, 0], [True, False]),
        ("bool", [[1.0], [False]], [[True], [False]]),
        ("int32", [np.array([1, -2])], [[1, -2]]),
        ("int64", [2**53 + 1, 2.0], [2**53 + 1, 2]),
        ("int64", [[], []], [[], []]),
        ("uint64", [2**64 - 1, 1], [2**64 - 1, 1]),
    ],
)
def test_python_values_are_converted_where_nothing_is_lost(dtype, value, expected):
    converted = through(identity(dtype), value)
    np.testing.assert_array_equal(converted, np.array(expected, dtype), strict=True)


@pytest.mark.parametrize("dtype", [name for name in DTYPES if "int" in name])
def test_a_drawn_list_of_integers_arrives_exactly_or_is_refused(dtype):
    draw, session, limits = random.Random(0), identity(dtype), np.iinfo(dtype)
    edges = [edge + step for edge in (limits.min, 0, limits.max, 2**53) for step in (-1, 0, 1)]
    for _ in range(100):
        values = [draw.choice([int, int, float])(draw.choice(edges)) for _ in range(2)]
        if all(limits.min <= value <= limits.max for value in values):
            assert through(session, values).tolist() == values
        else:
            with pytest.raises(ortcfg.InputError, match="does not fit"):
                through(session, values)


def test_bfloat16_in_and_out():
    session = ortcfg.Session(models.unary(element=TensorProto.BFLOAT16))
    value = np.array([[1.5, -2], [3e38, 0.1]], ml_dtypes.bfloat16)
    for given in (value, np.asfortranarray(value), list(value), [[1.5, -2], [3e38, 0.1]]):
        np.testing.assert_array_equal(through(session, given), value, strict=True)
    y = np.zeros_like(value)
    session.run(None, {"x": value}, out={"y": y})
    np.testing.assert_array_equal(y, value)
    for wrong in (value.view(np.uint16), value.astype("f"), [1e39]):
        with pytest.raises(ortcfg.InputError, match="bfloat16"):
            through(session, wrong)


def test_bfloat16_inputs_are_generated_and_outputs_compared():
    session = ortcfg.Session(models.unary(element=TensorProto.BFLOAT16, shape=[2]))
    [y] = run_generated(session, {}, seed=0).outputs
    assert y.dtype == ml_dtypes.bfloat16
    near, reference = (np.array([4, last], ml_dtypes.bfloat16) for last in (1.5, 1))
    assert difference(near, reference) == 0.125


def test_bfloat16_without_ml_dtypes_names_the_package(tmp_path):
    ports = [tensor("x", FLOAT, [1])], [tensor("y", TensorProto.BFLOAT16, [1])]
    cast = node("Cast", ["x"], ["y"], to=TensorProto.BFLOAT16)
    models.save(models.model([cast], *ports), tmp_path / "out.onnx")
    (tmp_path / "in.onnx").write_bytes(models.unary(element=TensorProto.BFLOAT16))
    python("""
        sys.modules["ml_dtypes"] = None
        for model in ("in.onnx", "out.onnx"):
            assert "pip install ml_dtypes" in failure(ortcfg.Session(model).run, None, {"x": [1]})
    """)


def test_an_unset_output_is_an_error_unless_it_is_optional(monkeypatch):
    """Only a GPU leaves a required output unset, so an optional one is described as required."""
    optional = helper.make_optional_type_proto(helper.make_tensor_type_proto(FLOAT, None))
    ports = [helper.make_value_info("x", optional)], [helper.make_value_info("y", optional)]
    model = models.model([node("Identity", ["x"], ["y"])], *ports).SerializeToString()
    session = ortcfg.Session(model)
    assert through(session, None) is None
    required = session._native.description._replace(outputs=[NodeArg("y", "tensor(float)", [])])
    monkeypatch.setattr("ortcfg.backends.capi.session.describe", lambda session: required)
    with pytest.raises(ortcfg.OrtError, match="left the output 'y' unset"):
        through(ortcfg.Session(model), None)


def test_wrong_names_and_shapes(dense):
    session = ortcfg.Session(dense)
    for outputs, feed, words in [
        (None, {}, "Missing input: 'x'"),
        (None, {"x": X, "z": X}, "no input 'z'"),
        (["yy"], {"x": X}, "no output 'yy'"),
        ("y", {"x": X}, "must be a list"),
        (None, [X], "must map names"),
    ]:
        with pytest.raises(ortcfg.InputError, match=words):
            session.run(outputs, feed)
    with pytest.raises(ortcfg.OrtError, match="invalid dimensions") as raised:
        through(session, X[:, :3])
    assert raised.value.code == 2


def test_a_sequence_of_maps():
    model, rows = models.classifier().SerializeToString(), X[:, :2].copy()
    assert through(ortcfg.Session(model), rows) == through(
        onnxruntime.InferenceSession(model), rows
    )


def test_a_map_as_input():
    vectorize = node(
        "DictVectorizer", ["x"], ["y"], domain="ai.onnx.ml", string_vocabulary="a b".split()
    )
    mapping = helper.make_map_type_proto(
        TensorProto.STRING, helper.make_tensor_type_proto(FLOAT, [])
    )
    ports = [helper.make_value_info("x", mapping)], [tensor("y", FLOAT, [1, 2])]
    built = models.model([vectorize], *ports, domains=["ai.onnx.ml"])
    assert through(ortcfg.Session(built.SerializeToString()), {"b": 2.0}).tolist() == [[0, 2]]


def test_sequences_and_optionals():
    sequence = helper.make_sequence_type_proto(helper.make_tensor_type_proto(FLOAT, None))
    optional = helper.make_optional_type_proto(sequence)
    ports = [helper.make_value_info("x", optional)], [helper.make_value_info("y", optional)]
    session = ortcfg.Session(
        models.model([node("Identity", ["x"], ["y"])], *ports).SerializeToString()
    )
    assert [item.tolist() for item in through(session, [X[0], X[1]])] == X.tolist()
    assert through(session, []) == []
    assert through(session, None) is None


def test_writing_to_an_output_changes_nothing_else():
    outputs = [tensor(name, FLOAT, [2]) for name in ("x", "w", "same", "flat", "constant")]
    nodes = [
        node("Identity", ["x"], ["same"]),
        node("Reshape", ["w", "shape"], ["flat"]),
        node("Constant", [], ["constant"], value_floats=[1.0, 1.0]),
    ]
    weights = {"w": np.ones(2, np.float32), "shape": np.array([2])}
    model = models.model(nodes, [tensor("x", FLOAT, [2])], outputs, weights).SerializeToString()
    for profile in ("default", "debug", "fast_start", "fast_start"):
        session, given = ortcfg.Session(model, profile), np.ones(2, np.float32)
        for names in (None, ["same", "same", "w", "w"], None):
            for output in session.run(names, {"x": given}):
                assert output.tolist() == given.tolist() == [1, 1]
                output[:] = 7


def test_an_ordinary_output_is_no_copy_and_outlives_its_session(dense):
    with ortcfg.Session(dense) as session:
        output = through(session, X)
    assert not output.flags.owndata
    with pytest.raises(ortcfg.StateError, match="closed"):
        through(session, X)
    session.close()
    del session
    gc.collect()
    assert_dense(ortcfg.Session(dense))
    np.testing.assert_allclose(output, dense_result(), rtol=1e-4, atol=1e-5)


def test_many_threads_share_a_session():
    session = ortcfg.Session(models.unary("Neg"))
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda n: through(session, np.full(99, n, "f"))[-1], range(2000))
    assert list(results) == [-n for n in range(2000)]


def test_threads_may_change_the_feed_and_close_the_session_during_runs():
    """Without a GIL, each of these can happen in the middle of the C code."""
    session, feed = ortcfg.Session(models.unary("Neg")), {"x": np.ones(99, "f")}

    def run_until_closed():
        with pytest.raises(ortcfg.StateError):
            while True:
                assert session.run(None, feed)[0].sum() == -99

    with ThreadPoolExecutor(4) as pool:
        runs = [pool.submit(run_until_closed) for _ in range(3)]
        for _ in range(20_000):
            feed["x"] = np.ones(99, "f")
        pool.submit(session.close)
        session.close()
    for run in runs:
        run.result()


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs free threading")
def test_a_session_leaves_the_gil_off(dense):
    python(f"""
        ortcfg.Session({str(dense)!r}, {{}}).run(None, {{"x": x}})
        assert not sys._is_gil_enabled()
    """)


def test_the_gil_is_free_during_a_run_and_close_waits_for_nobody():
    session, value = ortcfg.Session(models.slow().SerializeToString()), np.ones((2000, 256), "f")
    results = []
    caller = threading.Thread(target=lambda: results.append(through(session, value)))
    caller.start()
    while caller.is_alive() and not session._native.runner.is_running():
        pass
    assert session._native.runner.is_running()
    session.close()
    caller.join()
    np.testing.assert_array_equal(results[0], value)


def test_bad_models(tmp_path):
    (tmp_path / "corrupt.onnx").write_text("not a model")
    with pytest.raises(FileNotFoundError, match="absent.onnx"):
        ortcfg.Session("absent.onnx")
    for profile in ("default", "fast_start"):
        with pytest.raises(ortcfg.OrtError, match="corrupt.onnx"):
            ortcfg.Session("corrupt.onnx", profile)


def test_a_setting_that_is_too_new_names_the_version_it_needs(dense, monkeypatch):
    monkeypatch.setattr(runtime(), "version", "1.20.1")
    with pytest.raises(ortcfg.ProfileError, match=r"needs ONNX Runtime 1\.23 .* 1\.20\.1 is"):
        ortcfg.Session(dense, {"session.graph_optimization_level": "layout"})


def test_a_missing_provider_is_an_error_unless_it_is_optional(dense, caplog):
    with pytest.raises(ortcfg.ProfileError, match="onnxruntime-gpu"):
        ortcfg.Session(dense, "cuda")
    session = ortcfg.Session(dense, {"providers": [{"cuda": {"optional": True}}, "cpu"]})
    assert session.get_providers() == ["CPUExecutionProvider"]
    assert "cuda is not available" in caplog.text


@pytest.mark.parametrize(
    "settings", [{"providers": [{"mine": {"library": "no.so"}}]}, {"custom_ops_libraries": "no.so"}]
)
def test_a_missing_library_is_an_error(dense, settings):
    with pytest.raises(ortcfg.ProfileError, match="no.so"):
        ortcfg.Session(dense, settings)
