"""A stored recording opens whole, and a damaged or foreign one gets a clear error.

The recordings in tests/released/ are in format 1, with their paths moved to /app. Never edit them.
"""

import json
import random
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest

import ortcfg
from ortcfg.measure.subjects.replay.feeds import values_of
from ortcfg.measure.subjects.replay.schedule import Schedule
from ortcfg.recording import layout
from ortcfg.recording.checking import recorded_models
from ortcfg.recording.reader import read_recording
from ortcfg.recording.summary import Summary
from ortcfg.recording.usage import BusyTime
from ortcfg.reports.recording import terminal_lines
from tests import models
from tests.processes import ROOT

STORED = ROOT / "tests/released/0.2.0/recording"


@pytest.fixture
def copy():
    return Path(shutil.copytree(STORED, "copy"))


def edit_manifest(folder, **changes):
    path = folder / "recording.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def use_all_of(folder):
    recording = read_recording(folder)
    summary = Summary.of(recording)
    json.dumps([summary.to_dict(), terminal_lines(summary)])
    schedule = Schedule(recording)
    schedule.excerpt(0.05, "seed")
    return list(values_of(dict(enumerate(schedule.feeds)), recording.folder, seed=0).values())


@pytest.mark.parametrize(
    "folder", sorted(ROOT.glob("tests/released/*/recording*")), ids=lambda path: path.parent.name
)
def test_a_stored_recording_opens_whole(folder):
    stored = json.loads((folder / "summary.json").read_text("utf-8"))
    found = Summary.of(read_recording(folder)).to_dict()
    assert found["command"] == stored["command"] and len(found["models"]) == 2
    assert found["runtime_share"] == pytest.approx(stored["runtime_share"], rel=0.01)
    for ours, theirs in zip(found["models"], stored["models"], strict=True):
        for name, value in theirs.items():
            assert ours[name] == (pytest.approx(value, rel=0.01) if type(value) is float else value)
    assert {f["code"] for f in found["findings"]} >= {f["code"] for f in stored["findings"]}


def test_the_stored_recording_replays():
    assert any(np.array_equal(feed["x"], models.X) for feed in use_all_of(STORED))
    result = ortcfg.bench(recording=STORED, profiles=["stock"], rounds=1, duration=0.01)
    assert result.profiles[0].failure is None and result.profiles[0].output_difference == 0


def test_the_two_descriptions_of_a_call_agree():
    fields = (1.5, 0.25, 0.5, 0.125, 3, 4, 5, 1)
    assert np.frombuffer(struct.pack(layout.CALL_STRUCT, *fields), layout.CALL).tolist() == [fields]


def test_what_is_no_recording(cli, copy):
    Path("empty").mkdir()
    Path("foreign").mkdir()
    Path("foreign/recording.json").write_text('{"format": "audio"}')
    edit_manifest(copy, format_version=2)
    for folder, message in {
        "missing": "does not exist",
        "empty": "is not a recording",
        "foreign": "is not a recording",
        "copy/summary.json": "is a folder",
        "copy": "Upgrade ortcfg",
    }.items():
        for verb in ("bench", "tune", "trace", "check"):
            ran = cli(verb, "+profile=default", f"recording={folder}")
            assert ran.status == 1 and message in ran.err


def test_any_change_to_a_sealed_journal_or_a_model_is_noticed(copy):
    for path in [*copy.glob("processes/*"), *copy.glob("models/*")]:
        whole = path.read_bytes()
        for damaged in (whole[:-1], whole[:9] + bytes([whole[9] ^ 1]) + whole[10:]):
            path.write_bytes(damaged)
            with pytest.raises(ortcfg.FileError, match=f"damaged, in .*{path.name}"):
                recorded_models(read_recording(copy))
        path.write_bytes(whole)


def test_inputs_are_never_unpickled(copy):
    class Trap:
        def __reduce__(self):
            return open, ("sprung", "w")

    for path in copy.glob("inputs/*"):
        np.savez(path, **{"0.0": np.array([Trap()], object)})
    with pytest.raises(ortcfg.FileError, match="damaged, in inputs/"):
        use_all_of(copy)
    assert not Path("sprung").exists()


def test_a_recording_that_was_never_sealed_opens_as_far_as_it_goes(copy):
    edit_manifest(copy, seconds=None, status=None, journals=None, model_files=None, added_later=1)
    for path in copy.glob("processes/*"):
        with open(path, "ab") as file:
            file.write(b'{"sess')
    whole, cut = (Summary.of(read_recording(folder)).usage for folder in (STORED, copy))
    assert [model.calls for model in cut.models] == [model.calls for model in whole.models]


ODD_VALUES = [None, True, -1, 0, 7, 2**70, 1e308, float("nan"), "", "../x", "\0", [], [[]], {}]


def with_one_value_replaced(data, chooser):
    if not isinstance(data, dict | list) or not data or chooser.random() < 0.1:
        return chooser.choice(ODD_VALUES)
    key = chooser.choice(list(data) if isinstance(data, dict) else range(len(data)))
    data[key] = with_one_value_replaced(data[key], chooser)
    return data


def mutated(path, chooser):
    content = bytearray(path.read_bytes())
    if path.suffix in (".json", ".jsonl") and chooser.random() < 0.8:
        texts = content.splitlines() if path.suffix == ".jsonl" else [content]
        at = chooser.randrange(len(texts))
        texts[at] = json.dumps(with_one_value_replaced(json.loads(texts[at]), chooser)).encode()
        return b"\n".join(texts) + b"\n"
    for _ in range(chooser.randint(1, 3)):
        content[chooser.randrange(len(content))] = chooser.randrange(256)
    return content[: chooser.choice([len(content), chooser.randrange(len(content))])]


def test_no_damage_gives_another_error_than_ours(copy):
    edit_manifest(copy, journals=None)  # The checksums would stop most damage at the door.
    chooser, refused = random.Random(0), 0
    paths = [
        copy / "recording.json",
        *sorted(copy.glob("*/*")),
        *sorted(copy.glob("*/*.jsonl")) * 6,
    ]
    for _ in range(400):
        path = chooser.choice(paths)
        whole = path.read_bytes()
        path.write_bytes(mutated(path, chooser))
        try:
            use_all_of(copy)
        except ortcfg.OrtcfgError:
            refused += 1
        path.write_bytes(whole)
    assert 100 < refused < 400


def test_busy_time_is_the_union_of_the_spans():
    random = np.random.default_rng(0)
    starts = random.integers(0, 900, 60)
    ends = starts + random.integers(0, 40, 60)
    busy = BusyTime(1000, 1000)
    busy.add(starts.astype(float), ends.astype(float))
    expected = [any(s <= t < e for s, e in zip(starts, ends, strict=True)) for t in range(1000)]
    assert busy.shares() == pytest.approx(np.array(expected, float))
