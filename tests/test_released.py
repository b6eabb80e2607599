"""The profiles and results that a release has stored open whole.

The files in tests/released/ were written by that release. Never edit them.
"""

import json
from pathlib import Path

import pytest

import ortcfg
from tests import models
from tests.processes import ROOT

# Later releases write profiles and results in the same formats.
RELEASE = ROOT / "tests/released/0.1.0"


@pytest.mark.parametrize("name", ["saved", "tuned"])
def test_a_stored_profile_opens_whole(cli, name):
    profile = ortcfg.load_profile(name, config_dir=RELEASE)
    expected = json.loads((RELEASE / f"{name}.json").read_text("utf-8"))
    assert profile == ortcfg.Profile(expected["settings"])
    assert profile.description == expected["description"]
    exported = cli("export", f"config_dir={RELEASE}", f"+profile={name}", "to=json").json
    assert exported == expected["settings"]


def test_a_tuned_profile_keeps_its_conditions(cli, tmp_path):
    other = models.save(models.dense(seed=5), tmp_path / "other.onnx")
    ran = cli("check", f"config_dir={RELEASE}", "+profile=tuned", f"model={other}")
    assert "tuned.model_sha256" in ran.err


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


def test_a_stored_result_opens_whole():
    stored = json.loads((RELEASE / "result.json").read_text("utf-8"))
    del stored["format_version"]
    result = ortcfg.BenchResult.load(RELEASE / "result.json")
    assert_holds(result.to_dict(), stored)
    assert "p50" in repr(result)
    result.save_report("report.html")
    assert "<svg" in Path("report.html").read_text("utf-8")
