import os

import yaml

from tests.processes import ROOT


def test_all_problems_at_once_each_with_its_place(cli, profiles):
    folder = profiles(
        a="session:\n  intra_op_num_threads: -3\n  intra_op:\n    allow_spining: false",
        b="defaults: [a]\nsession.inter_op_num_threads: 2",
        c="a:\n\tb: 1",
    )
    ran = cli("check", "--config-dir", folder, "format=json")
    found = [
        (os.path.basename(p["file"]), p["line"], p["key"], p["value"], p["severity"])
        for p in ran.json["problems"]
    ]
    assert found == [
        ("a.yaml", 2, "session.intra_op_num_threads", -3, "error"),
        ("a.yaml", 4, "session.intra_op.allow_spining", False, "error"),
        ("b.yaml", 2, "session.inter_op_num_threads", 2, "warning"),
        ("c.yaml", 2, None, None, "error"),
    ]
    assert ran.status == 1 and all(problem["remedy"] for problem in ran.json["problems"])


def test_strict_makes_warnings_errors(cli, profiles):
    words = "check", "--config-dir", profiles(a="session.inter_op_num_threads: 2")
    lenient, strict = cli(*words), cli(*words, "strict=true")
    assert (lenient.status, strict.status) == (0, 1)
    assert "in sequential mode" in lenient.err


def test_a_sessions_spinning_does_nothing_on_the_shared_pool(cli):
    ran = cli("check", "+profile=many_models", "session.intra_op.allow_spinning=false")
    assert "has no effect on the shared thread pool" in ran.err


def test_the_three_depths(cli, profiles, dense):
    folder = profiles(gpu="defaults: [cuda]", fixed="free_dimensions: {bach: 1}")
    words = "check", "--config-dir", folder
    assert cli(*words, "depth=files").status == 0
    assert "onnxruntime-gpu" in cli(*words).err
    assert cli(*words, "+profile=fixed").status == 0
    against_model = cli(*words, "+profile=fixed", f"model={dense}")
    assert against_model.status == 1 and "dimensions are: batch." in against_model.err


def test_checking_leaves_no_trace_and_no_profile_disturbs_another(cli, profiles, dense):
    folder = profiles(
        a="defaults: [fast_start]",
        b="defaults: [many_models]",
        c="env: {log_id: c, thread_pool.intra_op_num_threads: 7}",
        d="session: {enable_profiling: true, optimized_model_filepath: out.onnx}",
    )
    ran = cli("check", f"config_dir={folder}", f"model={dense}")
    assert ran.status == 0, ran.err
    assert sorted(os.listdir()) == ["conf", "dense.onnx"]
    assert cli("cache", "format=json").json["entries"] == []


def test_an_empty_folder_does_not_pass(cli, profiles):
    assert "Nothing to check" in cli("check", "--config-dir", profiles()).err


def test_a_stale_tuning_is_a_warning(cli, profiles, dense):
    folder = profiles(t="tuned: {model_sha256: abc, runtime: 1.2.3, cpu: Z80, shapes.batch: 4}")
    ran = cli("check", f"config_dir={folder}", f"model={dense}", "shapes.batch=8", "format=json")
    assert ran.status == 0
    assert [problem["key"] for problem in ran.json["problems"]] == [
        f"tuned.{name}" for name in ("model_sha256", "runtime", "cpu", "shapes.batch")
    ]


def test_the_pre_commit_hook(cli, profiles):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    words = [*hook["entry"].split()[1:], *hook["args"]]
    profiles(gpu="defaults: [cuda]")
    assert cli(*words).status == 0
    profiles(bad="sesion: 1")
    assert cli(*words).status == 1
