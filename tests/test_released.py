"""The profiles, results and recorded answers that a release has stored open whole.

The files in tests/released/ were written by that release. Never edit them.
"""

import json
from pathlib import Path

import pytest

import ortcfg
from tests import models
from tests.processes import ROOT

FIRST, THIRD = ROOT / "tests/released/0.1.0", ROOT / "tests/released/0.3.0"


@pytest.mark.parametrize("name", ["saved", "tuned"])
def test_a_stored_profile_opens_whole(cli, name):
    profile = ortcfg.load_profile(name, config_dir=FIRST)
    expected = json.loads((FIRST / f"{name}.json").read_text("utf-8"))
    assert profile == ortcfg.Profile(expected["settings"])
    assert profile.description == expected["description"]
    exported = cli("export", f"config_dir={FIRST}", f"+profile={name}", "to=json").json
    assert exported == expected["settings"]


def test_a_tuned_profile_keeps_its_conditions(cli, tmp_path):
    other = models.save(models.dense(seed=5), tmp_path / "other.onnx")
    ran = cli("check", f"config_dir={FIRST}", "+profile=tuned", f"model={other}")
    assert "tuned.model_sha256" in ran.err


def test_stored_rules_and_notes_on_several_models_open_whole():
    assert dict(ortcfg.load_profile("saved", config_dir=THIRD)) == {
        "session.enable_mem_pattern": False,
        "cache.models_from_bytes": True,
        "models.dense.match.sha256": "7de538c533abf407",
        "models.dense.replace": str(THIRD / "profile/next.onnx"),
        "models.dense.session.intra_op_num_threads": 1,
    }
    tuned = ortcfg.load_profile("tuned", config_dir=THIRD)
    assert dict(tuned) == {"session.intra_op_num_threads": 1}
    assert tuned.description == "Tuned for CPU per request on dense.onnx, tanh.onnx."


@pytest.mark.parametrize("name", ["saved", "tuned"])
def test_the_stored_answers_of_python_and_c_are_compared(cli, name):
    places = f"recording={THIRD}/recording", f"model_dir={THIRD}/models"
    ran = cli("check", f"+profile={THIRD}/profile/{name}.yaml", *places, "format=json")
    assert ran.status == 0, ran.err
    assert [(each["model"], each["status"], each["reference"]) for each in ran.json["answers"]] == [
        ("dense.onnx", "same", "the recorded outputs"),
        ("tanh.onnx", "same", "the recorded outputs"),
    ]


def assert_holds(found, stored):
    """Later releases may add fields, and nothing else."""
    if isinstance(stored, dict):
        for name in stored:
            assert_holds(found[name], stored[name])
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_holds(*pair)
    else:
        assert found == pytest.approx(stored)


@pytest.mark.parametrize("release", [FIRST, THIRD], ids=["format 1", "format 2"])
def test_a_stored_result_opens_whole(release):
    stored = json.loads((release / "result.json").read_text("utf-8"))
    del stored["format_version"]
    result = ortcfg.BenchResult.load(release / "result.json")
    assert_holds(result.to_dict(), stored)
    assert "p50" in repr(result)
    result.save_report("report.html")
    assert "<svg" in Path("report.html").read_text("utf-8")
