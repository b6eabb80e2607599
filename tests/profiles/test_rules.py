"""Rules under `models:`."""

import hashlib
import os
import pickle
import random
import sys
from pathlib import Path

import pytest

import ortcfg
from tests import models
from tests.processes import python

THREADS = "session.intra_op_num_threads"
APP = f"""
defaults: [low_cpu]
models:
  detector:
    match: "*_det_*.onnx"
    profile: debug
    {THREADS}: 3
  large:
    match: {{path: "*/large/*"}}
    session: {{intra_op_num_threads: 4}}
"""


def model_at(path):
    models.save(models.dense(), Path(path))
    return path


@pytest.fixture(params=["Session", "InferenceSession"])
def described(request):
    def describe(model, profile, **keywords):
        return ortcfg.describe(getattr(ortcfg, request.param)(model, profile=profile, **keywords))

    return describe


def test_every_matching_rule_applies_and_later_wins(described, profiles):
    profile = ortcfg.load_profile("app", config_dir=profiles(app=APP))
    profile = pickle.loads(pickle.dumps(profile))
    for path, rules, count in [
        ("other.onnx", [], 1),
        ("a_det_1.onnx", ["detector"], 3),
        ("a_det_1/other.onnx", [], 1),
        ("large/a_det_1.onnx", ["detector", "large"], 4),
    ]:
        found = described(model_at(path), profile)
        assert (found["rules"], found["settings"][THREADS]) == (rules, count)
        assert not any(key.startswith("models") for key in found["settings"])
    assert "debug.yaml:" in found["sources"]["session.enable_cpu_mem_arena"]
    assert found["sources"][THREADS].endswith("app.yaml:10")


def test_a_path_is_tried_as_given_and_with_links_resolved(described):
    os.symlink(model_at("blobs/1f2e"), "link.onnx")
    for glob, matches in [
        ("link.*", True),
        ("1f2e", True),
        ("*/blobs/*", True),
        ("./link.onnx", True),
        ("blobs", False),
        ("LINK.onnx", False),
    ]:
        assert bool(described("link.onnx", {"models.a.match": glob})["rules"]) == matches, glob


def test_all_conditions_must_hold(described, dense, tmp_path, monkeypatch):
    (tmp_path / "library").mkdir()
    (tmp_path / "library/inner.py").write_text("def call(function): return function()")
    monkeypatch.syspath_prepend(tmp_path)
    from library.inner import call

    del sys.modules["library"], sys.modules["library.inner"]
    content = dense.read_bytes()
    prefix = hashlib.sha256(content).hexdigest()[:8].upper()
    for match, matches in [
        ({"sha256": prefix}, True),
        ({"opened_by": "library"}, True),
        ({"opened_by": "library.inner", "sha256": prefix}, True),
        ({"opened_by": "lib"}, False),
        ({"opened_by": "inner"}, False),
        ({"opened_by": "library", "sha256": "0000"}, False),
        ({"opened_by": "library", "path": "*"}, False),
    ]:
        profile = {"models": {"a": {"match": match}}}
        assert bool(call(lambda p=profile: described(content, p))["rules"]) == matches, match


def test_rules_are_overridden_like_any_key(described, profiles):
    def found(*overrides):
        profile = ortcfg.load_profile("app", overrides, profiles(app=APP))
        return described(model_at("a_det_1.onnx"), profile)

    assert found(f"models.detector.{THREADS}=5")["settings"][THREADS] == 5
    assert found("models.detector.match=other*")["rules"] == []
    assert found("~models.detector")["rules"] == found("models=null")["rules"] == []
    assert found("models.detector.profile=[debug,fast_start]")["cache"] != "off"


def test_a_mapping_names_profiles_too_and_saves_as_it_is(described, dense, profiles):
    folder = profiles(mine=f"{THREADS}: 6")
    profile = ortcfg.Profile({"models": {"a": {"match": "*", "profile": "mine"}}})
    assert described(dense, profile, config_dir=folder)["settings"] == {THREADS: 6}
    profile.save(folder / "profile/saved.yaml")
    assert ortcfg.load_profile("saved", config_dir=folder) == profile


def test_an_edit_to_a_rules_profile_is_seen(described, dense, profiles):
    for count in (2, 3):
        folder = profiles(
            app="models: {a: {match: '*', profile: mine}}", mine=f"{THREADS}: {count}"
        )
        assert described(dense, "app", config_dir=folder)["settings"] == {THREADS: count}


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_the_environment_is_settled_for_the_whole_file(order):
    for name in "ab":
        model_at(f"{name}.onnx")
    rules = {
        "a": {"match": "a.onnx", "env.thread_pool.intra_op_num_threads": 3},
        "b": {"match": "b.onnx", THREADS: 2},
    }
    python(f"""
        alone = threads()
        sessions = [ortcfg.Session(name + ".onnx", {{"models": {rules}}}) for name in {order!r}]
        assert threads() == alone + 2 + 1  # the shared pool's workers, and b's own
    """)


@pytest.mark.parametrize(
    "rules, words",
    [
        (f"a: {{{THREADS}: 1}}", "has no match"),
        (f"main: {{match: x}}, mian: {{{THREADS}: 1}}", "Did you mean 'main'"),
        ("a: {match: {opened: x}}", "match.opened_by"),
        ("a: {path: x}", "'match.path'"),
        ("a: {match: {sha256: xyz}}", "hexadecimal"),
        ("a: {match: [x, y]}", "a glob"),
        ("a: {match: x, sesion.logid: y}", "session.logid"),
        (f"a: {{match: x, {THREADS}: -1}}", "0 to 1024"),
        ("a: {match: x, profile: low_memroy}", "'low_memory'"),
        ("a: {match: x, profile: app}", "rules of its own"),
        ("a: {match: x, profile: ../app}", "leaves its folder"),
        ("a: {match: x, models.b.match: y}", "unknown key"),
        ("a: {match: x, profile: [low_memory, debug]}", "no arena to shrink"),
        ("a: {match: x, env.workers: 2}, b: {match: y, profile: many_workers}", "contradicts 2"),
        ("a: x", "a section"),
    ],
)
def test_check_finds_what_is_wrong(cli, profiles, rules, words):
    ran = cli("check", "--config-dir", profiles(app=f"models: {{{rules}}}"), "depth=files")
    assert ran.status == 1 and words in ran.err and ".yaml:" in ran.err


def test_check_tries_each_rule_on_the_runtime(cli, profiles):
    words = "check", "--config-dir", profiles(app="models: {a: {match: x, profile: cuda}}")
    assert cli(*words, "depth=files").status == 0
    assert "onnxruntime-gpu" in cli(*words).err


def test_where_no_model_is_known_rules_are_a_loss(cli, profiles):
    folder = profiles(app=APP)
    with pytest.raises(ortcfg.ProfileError, match="a rule needs the model"):
        ortcfg.onnxruntime_options("app", config_dir=folder)
    assert (
        ortcfg.onnxruntime_options("app", config_dir=folder, allow_loss=True).intra_op_num_threads
        == 1
    )
    assert (
        "models.detector" in cli("export", f"config_dir={folder}", "+profile=app", "to=olive").err
    )


def test_the_command_line_names_the_rules_that_match(cli, profiles):
    words = f"config_dir={profiles(app=APP)}", "+profile=app", f"model={model_at('a_det_1.onnx')}"
    assert "Rules that match: detector." in cli(*words, "models.detector.profile=low_cpu").out


def test_explain(cli):
    assert "match.opened_by" in cli("explain", "models").out
    assert "call stack" in cli("explain", "models.vad.match.opened_by").out
    assert cli("explain", f"models.vad.{THREADS}").out == cli("explain", THREADS).out


@pytest.mark.parametrize("seed", range(3))
def test_a_model_gets_the_last_value_among_its_rules(dense, seed):
    draw = random.Random(seed)
    for _ in range(20):
        rules = {
            f"r{n}": {"match": draw.choice(["dense.*", "other"]), "session.logid": f"r{n}"}
            for n in draw.sample(range(9), draw.randint(1, 5))
        }
        matching = [name for name, rule in rules.items() if rule["match"] != "other"]
        found = ortcfg.describe(ortcfg.Session(dense, {"session.logid": "base", "models": rules}))
        assert found["rules"] == matching
        assert found["settings"] == {"session.logid": ["base", *matching][-1]}


def test_an_override_wins_over_a_rule(described, profiles):
    def threads(*overrides):
        profile = ortcfg.load_profile("app", overrides, config_dir=profiles(app=APP))
        return described(model_at("a_det_1.onnx"), profile)["settings"][THREADS]

    assert (threads(), threads(f"{THREADS}=2")) == (3, 2)
    assert threads(f"{THREADS}=2", f"models.detector.{THREADS}=5") == 5


def test_the_table_lists_what_each_rule_changes(cli, profiles, monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")
    table = cli("--config-dir", profiles(app=APP), "+profile=app").out
    assert f"models.large.{THREADS}" in table
    assert "models.detector.session.graph_optimization_level" in table
