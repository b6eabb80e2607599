"""`tune` never writes a profile that may change a model's answers."""

from pathlib import Path

import numpy as np
import pytest

import ortcfg
from ortcfg.measure.rounds import Rounds
from ortcfg.model.source import Model
from ortcfg.profiles.rules import settings_for
from tests import models
from tests.models import FLOAT, X, node, tensor
from tests.recordings import record

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("measuring")]

LEVEL, PATTERN = "session.graph_optimization_level", "session.enable_mem_pattern"
GELU = "optimization.enable_gelu_approximation"
QUICK = {"duration": 0.01, "budget": 600}
UNOPTIMIZED = """
        given = options()
        given.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
"""


@pytest.fixture(autouse=True)
def _every_change_is_a_gain(monkeypatch):
    """The samples and their outputs are real. Only their figures are set, so nothing is timed."""
    add_to_round = Rounds.add_to_round

    def add_with_set_figures(rounds, candidate):
        add_to_round(rounds, candidate)
        for sample in rounds.samples[candidate.name]:
            sample.metrics.update(dict.fromkeys(sample.metrics, 1 if "=" in candidate.name else 2))

    monkeypatch.setattr("ortcfg.measure.subjects.replay.subject.doubts_about", lambda *_: [])
    monkeypatch.setattr(Rounds, "add_to_round", add_with_set_figures)
    monkeypatch.setattr("ortcfg.measure.tuning.search._SCREENING_ROUNDS", 1)
    monkeypatch.setattr("ortcfg.measure.tuning.confirming.CONFIRMING_ROUNDS", 3)


def save(name, nodes, **weights):
    ports = [tensor("x", FLOAT, ["n", 64])], [tensor("y", FLOAT, None)]
    return models.save(models.model(nodes, *ports, weights, ["com.microsoft"]), Path(name))


@pytest.mark.parametrize("is_recorded", [False, True])
def test_masks_do_not_hide_a_change(is_recorded):
    gelu = node("BiasGelu", ["x", "bias"], ["scores"], domain="com.microsoft")
    mask = np.where(np.arange(64) < 8, 0, -1e9).astype("f")
    nodes = [gelu, node("Add", ["scores", "mask"], ["y"])]
    subject = {"model": save("m.onnx", nodes, bias=np.ones(64, "f"), mask=mask)}
    if is_recorded:
        subject = {"recording": record("session('m.onnx').run(None, {'x': x})").folder}
    result = ortcfg.tune(**subject, lossy=True, only=[GELU], tolerance=1e-5, **QUICK)
    assert result.decided and not result.profile
    assert 1e-5 < result.trials.profiles[1].output_difference < 1e-3


@pytest.mark.parametrize(
    "nodes, reason",
    [
        ([node("RandomNormalLike", ["x"], ["y"], seed=1.0)], "its outputs vary from run to run"),
        ([node("Floor", ["x"], ["y"])], "its made-up inputs give trivial outputs"),
    ],
)
def test_a_model_that_is_not_comparable_gets_only_harmless_changes(nodes, reason):
    result = ortcfg.tune(save("m.onnx", nodes), only=[LEVEL, PATTERN], **QUICK)
    assert dict(result.profile) == {PATTERN: False}
    assert [trial.name for trial in result.trials.profiles] == ["stock", f"{PATTERN}=false"]
    assert [trial.output_difference for trial in result.trials.profiles] == [None, None]
    assert "1 change that can alter the numbers went untried on m.onnx" in result.summary
    result.trials.save("r.json")
    assert ortcfg.BenchResult.load("r.json").not_comparable == {"m.onnx": reason}


def test_trivial_outputs_of_a_recording_without_inputs_prove_nothing():
    save("m.onnx", [node("Floor", ["x"], ["y"])])
    record("session('m.onnx').run(None, {'x': 100 * x})", "keep_inputs=false")
    result = ortcfg.tune(recording="seen", only=[LEVEL], **QUICK)
    assert not result.profile and "trivial" in result.trials.not_comparable["m.onnx"]


def test_nan_does_not_pass_for_random_outputs():
    """With denormals as zero, the quotient is 0/0."""
    nodes = [
        node("Add", ["x", "x"], ["twice"]),
        node("Div", ["twice", "x"], ["quotient"]),
        node("RandomNormalLike", ["x"], ["noise"]),
        node("Add", ["quotient", "noise"], ["y"]),
    ]
    profiles = ["low_cpu", "stock", {"session.set_denormal_as_zero": True}]
    inputs = {"x": np.full_like(X, 1e-40)}
    result = ortcfg.bench(save("m.onnx", nodes), profiles, inputs=inputs, rounds=1, duration=0.01)
    assert [profile.output_difference for profile in result.profiles] == [None, None, 1]


def test_only_the_model_that_was_called_gets_a_higher_level(dense):
    rare = models.save(models.dense(seed=1), Path("rare.onnx"))
    code = """
        sessions = [ort.InferenceSession(name, given) for name in ("dense.onnx", "rare.onnx")]
        sessions[0].run(None, {"x": x})
        """
    record(UNOPTIMIZED + code)
    result = ortcfg.tune(recording="seen", space={LEVEL: ["all"]}, only=[LEVEL], **QUICK)
    applied = [settings_for(result.profile._settings, Model.of(m), [])[0] for m in (dense, rare)]
    assert [settings.get(LEVEL) for settings in applied] == ["all", None]
    assert list(result.trials.not_comparable) == ["rare.onnx"]


def test_a_session_that_was_called_does_not_vouch_for_one_with_other_options(dense):
    code = """
        idle = ort.InferenceSession("dense.onnx", given)
        session().run(None, {"x": x})
        """
    record(UNOPTIMIZED + code)
    result = ortcfg.tune(recording="seen", only=[LEVEL], **QUICK)
    assert result.decided and len(result.trials.profiles) == 1


def test_stock_is_the_baseline_when_it_is_named(dense):
    record("import ortcfg; ortcfg.Session('dense.onnx').run(None, {'x': x})")
    for profile, baseline in ((None, "default"), ("stock", "stock")):
        result = ortcfg.tune(profile=profile, recording="seen", only=[], **QUICK)
        assert result.trials.profiles[0].name == baseline
