"""Programs written against a release, and files stored by one, keep working.

The files in tests/released/ were written by that release. Never edit them.
"""

import json
from pathlib import Path

import pytest

import ortcfg
from tests import models, surface
from tests.processes import ROOT

RELEASES = ROOT / "tests/released"
RELEASE = RELEASES / "0.1.0"  # Later ones write profiles and results in the same formats.


def released(name):
    """The lines of every release. Each one's file has only those that it added."""
    files = RELEASES.glob(f"*/{name}")
    return {line for file in files for line in file.read_text("utf-8").splitlines()}


def test_names_and_parameters():
    assert released("library.txt") - set(surface.library()) == set()


def test_no_released_function_needs_a_new_argument():
    lines = released("library.txt")
    new = surface.required_parameters() - lines
    assert [line for line in new if line.partition(" takes ")[0] in lines] == []


def test_arguments_flags_settings_and_profiles(cli):
    assert released("commands.txt") - {*surface.arguments(cli), *surface.names(cli)} == set()


def test_short_flags(cli, profiles):
    folder = profiles(api="session.logid: mine")
    shown = cli("-cd", folder, "+profile=api", "-c", "job", "-p", "session")
    assert shown.out == "logid: mine\n"
    assert cli("-h").out == cli("--help").out


def run_for_fields(cli, profiles, name):
    models.save(models.dense(), Path("model.onnx"))
    profiles(api="session.inter_op_num_threads: 2")
    Path("genai_config.json").write_text('{"model": {"decoder": {"session_options": {}}}}')
    ortcfg.Session("model.onnx", "fast_start")
    return set(surface.fields(name, cli(*surface.COMMANDS[name].split(), "format=json").json))


@pytest.mark.parametrize("name", surface.COMMANDS)
def test_json_fields(cli, profiles, name):
    expected = {line for line in released("fields.txt") if line.startswith(f"{name}.")}
    assert expected
    assert expected - run_for_fields(cli, profiles, name) == set()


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
