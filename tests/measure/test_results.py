"""How a result reads, and how it is stored."""

import copy
import json
import math
import random
import re
from pathlib import Path

import pytest

import ortcfg
from ortcfg.measure.gate import faults_of, is_open
from ortcfg.reports.comparison import metric_table
from ortcfg.results.comparison import ProfileResult
from ortcfg.results.measurement import Conditions, MeasuredModel, Measurement
from ortcfg.results.metrics import METRICS, MODEL_METRICS, Metric, Sample, Workload
from tests.processes import ROOT


def profile(name, rounds=5, difference=0.0, **values):
    """Every metric is 100, unless it is given as one value or as a list with one for each round."""
    samples = []
    for index in range(rounds):
        given = {k: v[index] if isinstance(v, list) else v for k, v in values.items()}
        samples.append(Sample(index + 1, dict.fromkeys(MODEL_METRICS, 100.0) | given, [1.0, 2.0]))
    return ProfileResult(name, {"session.logid": name}, samples, None, difference)


def measurement_of(*profiles):
    models = [MeasuredModel("m.onnx", "0" * 64)]
    conditions = Conditions("model", "m.onnx", models, "1.20.0", "a CPU", 1e-4, Workload())
    return Measurement(conditions._replace(shapes={"n": 1}, assumed_shapes={"n": 1}), [*profiles])


def result_of(*profiles):
    return ortcfg.BenchResult(measurement_of(*profiles))


@pytest.mark.parametrize(
    "other, expected",
    [
        (
            profile("b", cpu=10, p50=130, p95=150, throughput=70),
            "Against a, b has 10x lower CPU per request, at the cost of 1.3x higher p50 latency.",
        ),
        (
            profile("b", peak_memory=90, startup=25, load=20),
            "Against a, b has 4x lower start-up time and 10% lower peak memory, "
            "at no confirmed cost.",
        ),
        (profile("b", p50=200), "Against a, b has 2x higher p50 latency, for no confirmed gain."),
        (
            profile("b", difference=0.5, throughput=300),
            "Against a, b has 3x higher throughput, at no confirmed cost, but its outputs differ.",
        ),
        (profile("b"), "b shows no confirmed difference from a in 5 rounds."),
        (
            profile("b", 2, cpu=1),
            "b has no verdict against a after 2 rounds: that takes 3 or more.",
        ),
        (profile("b", 0)._replace(failure="crashed"), "b failed."),
    ],
)
def test_the_answer_leads(other, expected):
    assert repr(result_of(profile("a"), other)).splitlines()[0] == expected


def test_what_did_not_change_is_folded_away():
    result = result_of(profile("a"), profile("b", cpu=10))
    assert [row[0][0] for row in metric_table(measurement_of(*result.profiles)).rows] == [
        "CPU per request"
    ]
    assert "No confirmed change in: p50 latency (100 ms), " in repr(result)
    result.save_report("r.html")
    shown, _, hidden = Path("r.html").read_text("utf-8").partition("<details>")
    assert "CPU per request</td>" in shown and "p50 latency</td>" not in shown
    assert "p50 latency</td>" in hidden and hidden.count("better</text>") == 3


def test_a_value_and_its_ratio_agree_and_no_interval_is_absurd():
    chance = random.Random(0)
    for _ in range(200):
        sides = []
        for name in "ab":
            rounds = chance.randint(2, 5)
            values = [100 * math.exp(chance.gauss(0, 0.7)) for _ in range(rounds)]
            sides.append(profile(name, rounds, p50=values))
        table = metric_table(measurement_of(*sides))
        [(_, (ours, _), (theirs, _))] = [r for r in table.rows + table.folded if "p50" in r[0][0]]
        base, value, ratio, *interval = (
            float(number.replace(",", "")) for number in re.findall(r"\d[\d,.]*", ours + theirs)
        )
        assert value / base == pytest.approx(ratio, rel=0.02)
        assert not re.search(r"\de", theirs)
        assert not interval or interval[1] < 102 * interval[0]


def test_a_stored_result_survives_a_metric_being_added(monkeypatch):
    before = result_of(profile("a"), profile("b", cpu=10))
    before.save("r.json")
    expected = repr(before), before.to_dict()
    monkeypatch.setitem(METRICS, "energy", Metric("J", "energy"))
    after = ortcfg.BenchResult.load("r.json")
    assert (repr(after), after.to_dict()) == expected
    after.save_report("r.html")


def test_metrics_and_fields_that_this_release_does_not_know_do_no_harm():
    data = result_of(profile("a", energy=2), profile("b", energy=1)).to_dict()
    data["workload"]["burst"] = data["more"] = data["profiles"][0]["samples"][0]["more"] = 1
    Path("r.json").write_text(json.dumps(data))
    result = ortcfg.BenchResult.load("r.json")
    assert result.profiles[0].samples[0].metrics["energy"] == 2
    assert "no confirmed difference" in repr(result)


@pytest.mark.parametrize(
    "text",
    ["", "[]", '{"format_version": 1}', '{"format_version": 99}', "[" * 100_000, "9" * 5000],
    ids=lambda text: text[:24],
)
def test_what_is_no_result_is_an_error(text):
    Path("r.json").write_text(text)
    with pytest.raises(ortcfg.FileError, match="r.json"):
        ortcfg.BenchResult.load("r.json")


JUNK = [
    None,
    True,
    -1,
    0,
    1.5,
    1e15,
    1e308,
    10**400,
    math.nan,
    "",
    "\ud800<",
    [],
    [[]],
    {},
    {"": 0},
]


def damage(data, chance):
    """Replace or remove one value, at a random depth."""
    while True:
        key = chance.choice(list(data) if isinstance(data, dict) else range(len(data)))
        if isinstance(data, dict) and "profiles" in data and chance.random() < 0.7:
            key = "profiles"
        if isinstance(data, dict) and "samples" in data and chance.random() < 0.6:
            key = "samples"
        if not (isinstance(data[key], dict | list) and data[key] and chance.random() < 0.85):
            break
        data = data[key]
    if chance.random() < 0.25:
        del data[key]
    else:
        data[key] = copy.deepcopy(chance.choice(JUNK))


def test_a_damaged_result_is_refused_or_wholly_usable():
    whole = json.dumps(result_of(profile("a", 3), profile("b", 3, cpu=10)).to_dict())
    chance, loaded = random.Random(0), 0
    for _ in range(600):
        data = json.loads(whole)
        damage(data, chance)
        Path("r.json").write_text(json.dumps(data))
        try:
            result = ortcfg.BenchResult.load("r.json")
        except ortcfg.FileError:
            continue
        loaded += 1
        assert repr(result)
        result.save("r.json", overwrite=True)
        assert repr(ortcfg.BenchResult.load("r.json")) == repr(result)
        if loaded % 80 == 0:  # A page takes too long to draw for all of them.
            result.save_report("r.html", overwrite=True)
    assert 100 < loaded < 500


@pytest.mark.parametrize(
    "profiles",
    [
        [profile("a", 0), profile("b")],
        [profile("a", 0)],
        [profile("a", peak_memory=0, p50=0), profile("_日本\0$", cpu=1e15)],
        [profile("a")._replace(samples=[Sample(1, {}, [])]), profile("b")],
    ],
)
def test_odd_results_have_a_page(profiles):
    result = result_of(*profiles)
    result.save_report("r.html")
    assert result.summary.splitlines()[0][:20] in Path("r.html").read_text("utf-8")


NOISY_LOSS = [100, 190, 110, 170, 115]


def test_a_large_loss_is_mentioned_even_if_it_is_not_confirmed():
    result = result_of(profile("a"), profile("b", p50=NOISY_LOSS))
    assert "It may have 1.3x higher p50 latency, which is not confirmed." in result.summary
    assert (
        "may have" not in result_of(profile("a"), profile("b", p50=[90, 120, 100, 110, 95])).summary
    )


@pytest.mark.parametrize(
    "other, reason",
    [
        (profile("b"), None),
        (profile("b", cpu=200), None),
        (profile("b", p50=50), None),
        (profile("b", p50=130), "b has 1.3x higher p50 latency than a"),
        (profile("b", throughput=70), "lower throughput"),
        (profile("b", p50=NOISY_LOSS), "b may have 1.3x higher p50 latency"),
        (profile("b", 2), "no verdict after 2 rounds"),
    ],
)
def test_what_a_gate_lets_pass(other, reason):
    faults = faults_of(measurement_of(profile("a"), other), ["p50", "throughput"])
    assert reason in faults[0] if reason else faults == []


def test_a_gate_asks_for_more_rounds_only_while_a_large_loss_is_possible():
    assert is_open(measurement_of(profile("a"), profile("b", p50=[70, 140, 100, 120, 85])), ["p50"])
    assert not is_open(
        measurement_of(profile("a"), profile("b", p50=[99, 101, 100, 99, 101])), ["p50"]
    )


def test_a_replay_that_is_untrue_confirms_nothing_and_passes_no_gate():
    measurement = measurement_of(profile("a"), profile("b", cpu=10))
    doubted = measurement.with_conditions(doubts=["a call takes 9 ms"], others_share=0.4)
    result = ortcfg.BenchResult(doubted)
    assert {comparison.verdict for comparison in result.comparisons} == {"inconclusive"}
    assert "Nothing is confirmed on this replay: a call takes 9 ms." in result.summary
    assert "Other processes took 40% of the CPU" in result.summary
    assert faults_of(doubted, ["p50"]) and not faults_of(doubted, [])


@pytest.mark.parametrize(
    "model, hashes, workload, expected",
    [
        ("a + b.onnx", "1", {}, ["a + b.onnx"]),
        (
            "a.onnx + (bytes)",
            "1 + 2",
            {"description": "Replay of seen", "runtime_share": 0.5},
            ["a.onnx", "(bytes)"],
        ),
        ("python", "", {"command": ["python"], "description": "Whole runs of python"}, []),
    ],
)
def test_each_subject_of_format_1_opens(model, hashes, workload, expected):
    stored = json.loads((ROOT / "tests/released/0.1.0/result.json").read_text("utf-8"))
    stored |= {"model": model, "model_sha256": hashes, "workload": stored["workload"] | workload}
    Path("r.json").write_text(json.dumps(stored))
    result = ortcfg.BenchResult.load("r.json")
    data = result.to_dict()
    assert [each["path"] for each in data["models"]] == expected
    assert [p["samples"] for p in data["profiles"]] == [p["samples"] for p in stored["profiles"]]
    assert workload.get("description", "") in repr(result)
    assert ("spent 50% of its time" in result.summary) == ("runtime_share" in workload)
