"""`tune quantize=true`."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import ortcfg
from ortcfg.measure.rounds import Rounds
from tests import models
from tests.models import FLOAT, node, tensor
from tests.processes import needs_runtime, run, script
from tests.recordings import record

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("measuring"), needs_runtime(23)]

RANDOM = np.random.default_rng(0)
QUICK = {"quantize": True, "only": [], "duration": 0.01, "budget": 3000}
WORDS = "tune", "recording=seen", "quantize=true", "only=[]", "duration=0.01", "budget=3000"
CALLS = """
s, random = session("m.onnx"), np.random.default_rng(0)
for n in (200, 300): s.run(None, {"x": random.random((n, 512), "f")})
"""


@pytest.fixture(autouse=True)
def _every_variant_is_faster(monkeypatch):
    """The variants and their outputs are real. Only the figures are set, so nothing is timed."""
    add_to_round = Rounds.add_to_round

    def add_with_set_figures(rounds, candidate):
        add_to_round(rounds, candidate)
        figure = 3 if "blocks" in candidate.name else 2 if candidate.settings else 4
        for sample in rounds.samples[candidate.name]:
            sample.metrics.update(dict.fromkeys(sample.metrics, figure))

    monkeypatch.setattr(Rounds, "add_to_round", add_with_set_figures)
    monkeypatch.setattr("ortcfg.measure.subjects.replay.subject.doubts_about", lambda *_: [])
    monkeypatch.setattr("ortcfg.measure.tuning.confirming.CONFIRMING_ROUNDS", 3)


def convolution():
    ports = [[tensor(name, FLOAT, [1, 32, 64, 64])] for name in "xy"]
    kernel = RANDOM.standard_normal((32, 32, 3, 3), np.float32)
    return models.model([node("Conv", ["x", "w"], ["y"], pads=[1] * 4)], *ports, {"w": kernel})


def images(count):
    return [{"x": RANDOM.random((1, 32, 64, 64), np.float32)} for _ in range(count)]


def test_a_variant_is_accepted_only_within_the_tolerance_that_the_answer_names(cli):
    source = models.save(models.dense(width=512), Path("m.onnx"), weights="m.data")
    before = source.read_bytes()
    record(CALLS)
    refused = cli(*WORDS, "output=strict.yaml", "format=json").json
    assert not refused["improved"] and not list(Path().glob("*.int8.onnx"))
    assert "dynamic MatMul variant of m.onnx, the objective is 2x better" in refused["summary"]
    assert "lowest cosine similarity 0.99" in refused["summary"]
    tolerance = next(word for word in refused["summary"].split() if word.startswith("tolerance="))

    assert cli(*WORDS, "output=out/app.yaml", tolerance, "format=json").json["improved"]
    shutil.move("out", "moved")
    assert "replace: app.m.int8.onnx" in Path("moved/app.yaml").read_text()
    session = ortcfg.Session("m.onnx", "moved/app.yaml")
    assert ortcfg.describe(session)["replaced_by"].endswith("moved/app.m.int8.onnx")
    assert session.get_modelmeta().custom_metadata_map["owner"] == "tests"
    assert source.read_bytes() == before
    assert cli("check", "+profile=moved/app.yaml", "recording=seen", "tolerance=0.1").status == 0

    Path("m.data").unlink()
    models.save(models.dense(seed=1, width=512), source, weights="m.data")
    assert ortcfg.describe(ortcfg.Session("m.onnx", "moved/app.yaml"))["replaced_by"] is None


def test_only_a_file_of_ours_is_replaced_and_none_is_more_readable_than_its_source():
    model = convolution().SerializeToString()
    result = ortcfg.tune(model, inputs=images(6), tolerance=0.2, **QUICK)
    assert "With the static Conv variant" in result.summary
    for overwrite in (False, True):
        result.profile.save("app.yaml", overwrite=overwrite)
    [variant] = Path().glob("app.*.int8.onnx")
    assert variant.stat().st_mode & 0o077 == 0
    variant.write_bytes(model)
    with pytest.raises(ortcfg.FileError, match="not a variant that ortcfg wrote"):
        result.profile.save("app.yaml", overwrite=True)
    assert variant.read_bytes() == model


@pytest.mark.parametrize(
    "model, inputs, note",
    [
        (convolution(), None, "its inputs are made up"),
        (convolution(), images(2), "has 2 real input(s)"),
        (onnx.load_from_string(models.unary("RandomNormalLike")), images(2), "not comparable"),
        (onnx.load_from_string(models.unary("Relu")), images(2), "spends little of its time"),
    ],
)
def test_a_model_that_gets_no_variant_gets_a_note(model, inputs, note):
    result = ortcfg.tune(model.SerializeToString(), inputs=inputs, tolerance=1, **QUICK)
    assert result.decided and not result.improved and note in result.summary


@pytest.mark.parametrize("rows, bytes_per_value", [(2**15, 1), (2**12, 4)])
def test_only_a_large_table_of_embeddings_is_quantized_with_the_blocks(rows, bytes_per_value):
    table, weights = RANDOM.random((rows, 512), np.float32), RANDOM.random((512, 16), np.float32)
    nodes = [node("Gather", ["table", "x"], ["rows"]), node("MatMul", ["rows", "w"], ["y"])]
    ports = [tensor("x", onnx.TensorProto.INT64, [3])], [tensor("y", FLOAT, [3, 16])]
    models.save(models.model(nodes, *ports, {"table": table, "w": weights}), Path("m.onnx"))
    code = """
        from pathlib import Path
        from ortcfg.measure.quantizing.recipes import RECIPES, Job
        RECIPES["blocks"].make(Job(Path("m.onnx"), Path("variant.onnx"), [], False))
        """
    done = run(*script(code))
    assert done.returncode == 0, done.stderr
    assert round(Path("variant.onnx").stat().st_size / table.size) == bytes_per_value
    x = np.array([0, 7, rows - 1])
    [y] = ortcfg.Session("variant.onnx").run(None, {"x": x})
    np.testing.assert_allclose(y, table[x] @ weights, rtol=0.01)


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind, whose CPU has no VNNI")
def test_the_profile_stays_right_without_vnni_and_a_variant_is_not_quantized_again():
    models.save(models.dense(width=512), Path("m.onnx"))
    x = RANDOM.random((64, 512), np.float32)
    np.save("x.npy", x)
    ortcfg.tune("m.onnx", inputs={"x": x}, tolerance=0.1, **QUICK).profile.save("app.yaml")
    [here] = ortcfg.Session("m.onnx", "./app.yaml").run(None, {"x": x})
    code = """
        [y] = ortcfg.Session("m.onnx", "./app.yaml").run(None, {"x": np.load("x.npy")})
        np.save("y.npy", y)
        """
    done = run("valgrind", "--tool=none", "-q", *script(code), timeout=600)
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(np.load("y.npy"), here, atol=1e-3)

    again = ortcfg.tune("app.m.int8.onnx", inputs={"x": x}, **QUICK)
    assert "quantized already" in again.summary
