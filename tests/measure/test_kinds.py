"""A decoder's prompt and steps are told apart, and each is replayed in its own shapes."""

import math
import random
from pathlib import Path

import numpy as np
import onnx
import pytest

import ortcfg
from ortcfg.measure.subjects.replay.feeds import values_of
from ortcfg.measure.subjects.replay.schedule import Schedule
from ortcfg.recording.kinds import kinds_of, label_of, nearest_kind
from ortcfg.recording.layout import CALL, Input, Signature
from tests.recordings import record

pytestmark = pytest.mark.xdist_group("measuring")

# The last Reshape fails unless `length` fits the cache.
DECODER = """<ir_version: 9, opset_import: ["": 17]>
g (float[n] ids, int64[1] length, float[p,256] past) => (float[t] scores, float[t,256] present)
<int64[1] axis = {1}, int64[1] first = {0}, int64[2] width = {1, 256}> {
    column = Unsqueeze(ids, axis)
    new = Expand(column, width)
    present = Concat<axis = 0>(past, new)
    keys = Transpose(present)
    products = MatMul(new, keys)
    sums = ReduceSum(products, first)
    scores = Reshape(sums, length)
}"""
PROGRAM = """
s, past = session("decoder.onnx"), np.zeros((0, 256), np.float32)
for ids in [np.ones(2500, "f")] + [np.ones(1, "f")] * 60:
    _, past = s.run(None, {"ids": ids, "length": np.array([len(ids) + len(past)]), "past": past})
"""


def with_times(done, prompt, step):
    """The recording, as if its calls had taken these seconds."""
    manifest = done.folder / "recording.json"
    manifest.write_text(manifest.read_text().replace('"journals"', '"unsealed"'))
    [path] = done.folder.glob("processes/*.calls")
    calls = np.fromfile(path, CALL)
    calls["seconds"] = [prompt] + [step] * (len(calls) - 1)
    calls["start"] = calls["start"][0] + np.cumsum(calls["seconds"]) - calls["seconds"]
    calls.tofile(path)
    return done.recording


@pytest.fixture
def decoder():
    onnx.save(onnx.parser.parse_model(DECODER), "decoder.onnx")
    return record(PROGRAM, "max_size=2MiB")  # No step's cache finds room.


def test_record_reports_each_kind(decoder):
    [model] = decoder.summary["models"]
    [prompt] = [kind for kind in model["kinds"] if kind["shapes"]["ids"] == [2500]]
    assert prompt["calls"] == 1 and prompt["p50_ms"] == pytest.approx(prompt["max_ms"], rel=0.01)
    assert sum(kind["calls"] for kind in model["kinds"]) == 61
    assert sum(kind["share"] for kind in model["kinds"]) == pytest.approx(1)
    assert model["max_ms"] == max(kind["max_ms"] for kind in model["kinds"])
    assert "  ids 2500 " in decoder.err


def test_each_step_is_replayed_in_its_own_shapes_with_its_own_small_inputs(cli, decoder):
    schedule = Schedule(with_times(decoder, prompt=0.04, step=0.001))
    values = values_of(dict(enumerate(schedule.feeds)), schedule.folder, seed=0).values()
    assert sorted(len(each["past"]) for each in values) == [0, *range(2500, 2560)]
    assert all(each["length"] == len(each["ids"]) + len(each["past"]) for each in values)

    result = ortcfg.bench(recording="seen", profiles=["stock"], rounds=1, duration=0.02)
    kinds = [name for name in result.profiles[0].metrics if name.startswith("latency of")]
    assert kinds == ["latency of decoder.onnx (ids 1)", "latency of decoder.onnx (ids 2500)"]
    assert "had 1 call of 40 ms, the slowest 40 ms, and 40% of the time" in repr(result)
    [model] = cli("trace", "recording=seen", "duration=0.02", "format=json").json["models"]
    assert [kind["calls"] for kind in model["kinds"]] == [60, 1]


def test_nothing_is_confirmed_on_a_replay_that_is_far_off(cli, decoder):
    with_times(decoder, prompt=500, step=0.001)
    ran = cli(
        "tune", "recording=seen", "output=app.yaml", "duration=0.01", "budget=600", "format=json"
    )
    assert (ran.status, ran.json["decided"], Path("app.yaml").exists()) == (1, False, False)
    assert "(ids 2500) takes" in ran.json["summary"] and "took 500.00 s" in ran.json["summary"]
    assert "budget=" not in ran.json["summary"]

    manifest = Path("seen/recording.json")
    manifest.write_text(manifest.read_text().replace('"cpu": "', '"cpu": "Another '))
    elsewhere = ortcfg.bench(recording="seen", profiles=["stock"], rounds=1, duration=0.01)
    assert "Nothing is confirmed" not in elsewhere.summary


def test_kinds_are_few_and_hold_every_signature_once():
    chance = random.Random(0)
    for _ in range(200):
        signatures, calls, logs = {}, {}, {}
        for key in map(str, range(chance.randint(1, 40))):
            shape = [chance.choice([0, 1, int(2 ** chance.uniform(1, 12))]), int(key) + 2]
            signatures[key] = Signature(key, "run", [Input("x", "float32", shape)], [], None)
            calls[key] = chance.randint(1, 9)
            logs[key] = calls[key] * math.log((math.prod(shape) + 1) * chance.uniform(0.8, 1.2))
        kinds = kinds_of(signatures, calls, logs)
        assert 1 <= len(kinds) <= 4
        assert sorted(key for kind in kinds for key in kind.keys) == sorted(signatures)
        assert all(key in nearest_kind(kinds, each).keys for key, each in signatures.items())
        assert len({label_of(kind, kinds) for kind in kinds}) == len(kinds)
