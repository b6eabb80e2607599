import json
import os

import numpy as np
import onnxruntime
import pytest

from ortcfg.backends.capi.library import runtime
from ortcfg.cli.declarations import VERBS
from tests import models
from tests.models import X
from tests.processes import command

THREADS = "session.intra_op_num_threads"


def test_the_main_form_gives_the_official_outputs(dense):
    np.savez("in.npz", x=X)
    done = command(
        "+profile=latency", f"{THREADS}=2", f"model={dense}", "inputs=in.npz", "output=out.npz"
    )
    assert (done.returncode, done.stderr) == (0, "")
    [expected] = onnxruntime.InferenceSession(dense).run(None, {"x": X})
    np.testing.assert_array_equal(np.load("out.npz")["y"], expected)
    assert sorted(os.listdir()) == ["dense.onnx", "in.npz", "out.npz"]


def test_each_setting_is_printed_with_its_source(cli):
    lines = cli("+profile=latency", f"{THREADS}=2", "session.logid='[red]x[/]'").out.splitlines()
    assert lines[1].split() == [THREADS, "2", "override", f"{THREADS}=2"]
    assert "latency.yaml:" in lines[2]
    assert lines[3].split()[1] == "[red]x[/]"


def test_json(cli):
    ran = cli("+profile=[debug,low_cpu]", "~session.log_severity_level", "+format=json")
    assert ran.json["settings"] == {
        THREADS: 1,
        "session.graph_optimization_level": "disabled",
        "session.enable_cpu_mem_arena": False,
        "session.enable_mem_pattern": False,
    }


@pytest.mark.parametrize(
    "words, message",
    [
        ("+profle=latency", "'profile'"),
        ("+profile=latncy", "'latency'"),
        ("+profile=../x", "leaves its folder"),
        ("sesion.logid=x", "'session.logid'"),
        ("modle=x", "'model'"),
        ("budget=3", "ortcfg bench"),
        ("chek", "'check'"),
        ("--colour", "unrecognized"),
        ("--config-dir absent", "does not exist"),
        (f"{THREADS}=1,2", "--multirun"),
        ("hydra.run.dir=.", "--multirun"),
        ("output=o.npz", "without model="),
        ("model=absent.onnx", "absent.onnx"),
        ("model=text", "Cannot load the model"),
        ("model=dense.onnx inputs=text", "not an .npz"),
        ("model=dense.onnx inputs=empty.npz", "Missing input: 'x'"),
        ("model=dense.onnx inputs=narrow.npz", "invalid dimensions"),
        ("model=dense.onnx inputs=pickled.npz", "pickled objects"),
        ("model=dense.onnx shapes.bach=2", "'batch'"),
        ("model=dense.onnx output=text", "overwrite=true"),
        ("model=dense.onnx output=./dense.onnx overwrite=true", "also uses"),
        ("model=dense.onnx inputs=. output=empty.npz overwrite=true", "also uses"),
        ("model=dense.onnx session.optimized_model_filepath=text", "overwrite=true"),
        ("bench model=dense.onnx session.optimized_model_filepath=text", "overwrite=true"),
        ("tune model=dense.onnx output=text/api.yaml", "Not a directory"),
        ("session.enable_profiling=true session.profile_file_prefix=no/p", "/no' does not exist"),
        ("check model=dense.onnx shapes.bach=1", "There are: batch"),
        ("-m format=json,text", "whole command"),
        ("list +profile=latency", "takes no profile"),
        ("explain session.intra_op.allow_spining", "allow_spinning"),
        ("cache purge", "clear"),
        ("bench", "model="),
        ("bench model=dense.onnx workload.rat=3", "workload.rate"),
        ("tune model=dense.onnx objective=speed", "latency"),
        ("export", "to=triton"),
        ("import", "source="),
    ],
)
def test_a_failure_is_one_clear_message(cli, dense, tmp_path, words, message):
    (tmp_path / "text").write_text("precious")
    np.savez("empty.npz"), np.savez("narrow.npz", x=X[:, :3]), np.savez("pickled.npz", x=[{}])
    ran = cli(*words.split())
    assert (ran.status, ran.out) == (1, "")
    assert ran.err.startswith("ortcfg: ") and message in ran.err
    assert "HYDRA_FULL_ERROR" not in ran.err
    assert (tmp_path / "text").read_text() == "precious"


def test_an_export_is_utf_8_in_any_locale():
    done = command("export", "to=json", "session.logid=é", env={"PYTHONIOENCODING": "ascii"})
    assert json.loads(done.stdout)["session.logid"] == "é"


def test_a_traceback_only_on_request():
    missing = {"ORTCFG_LIBRARY": "absent.so"}
    done = command(env=missing)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "Traceback" in command(env=missing | {"HYDRA_FULL_ERROR": 1}).stderr


def test_generated_inputs_are_seeded_and_sized(cli, tmp_path):
    path = models.save(models.dense(), tmp_path / "modèle (1).onnx")
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert cli(f"model={path}", "shapes.batch=3", f"seed={seed}", f"output={name}").status == 0
    a, b, c = (np.load(name)["y"] for name in "abc")
    assert a.shape == (3, 64) and (a == b).all() and (a != c).any()
    assert "Assumed shapes.batch=1." in cli(f"model={path}", "output=a", "overwrite=true").out


def test_maps_are_written_without_pickle(cli, tmp_path):
    path = models.save(models.classifier(), tmp_path / "c.onnx")
    cli(f"model={path}", "shapes.rows=3", "output=o.npz")
    written = np.load("o.npz", allow_pickle=False)
    assert (written["y/keys"].tolist(), written["y/values"].shape) == (["a", "b"], (3, 2))


def test_arguments_and_settings_refer_to_each_other(cli, dense):
    words = "shapes.batch=3", "free_dimensions.batch=${shapes.batch}", f"output=t${{{THREADS}}}.npz"
    ran = cli("+profile=low_cpu", f"model={dense}", *words, "format=json")
    assert (ran.json["output"], ran.json["settings"]["free_dimensions.batch"]) == ("t1.npz", 3)


@pytest.mark.parametrize("verb", VERBS.values(), ids=VERBS)
def test_help_names_every_argument(cli, verb):
    assert verb.name in cli("--help").out
    text = cli(verb.name, "--help").out
    assert all(setting.key.removesuffix("*") in text for setting in verb.arguments)


def test_list(cli, profiles):
    folder = profiles(api="description: Ours.", broken="a: [")
    listed = {
        p["name"]: p for p in cli("list", f"config_dir={folder}", "format=json").json["profiles"]
    }
    assert (listed["api"]["description"], listed["api"]["shipped"]) == ("Ours.", False)
    assert listed["latency"]["shipped"] and "errors" in listed["broken"]["description"]


def test_explain(cli):
    assert "true or false" in cli("explain", "session.intra_op.allow_spinning").out
    assert [k["key"] for k in cli("explain", "env.arena", "format=json").json["keys"]] == [
        "env.arena.extend_strategy",
        "env.arena.max_mem",
    ]


def test_doctor(tmp_path):
    healthy = command("doctor", "format=json", env={"OMP_NUM_THREADS": 1})
    facts = json.loads(healthy.stdout)
    assert (healthy.returncode, facts["version"]) == (0, runtime().version)
    assert "CPUExecutionProvider" in facts["providers"] and "OMP_NUM_THREADS" in healthy.stderr
    clashing = tmp_path / "onnxruntime_gpu-1.0.dist-info"
    clashing.mkdir()
    (clashing / "METADATA").write_text("Name: onnxruntime-gpu\nVersion: 1.0\n")
    (clashing / "RECORD").write_text("onnxruntime/__init__.py,,\n")
    ill = command("doctor", env={"ORTCFG_LIBRARY": "absent.so"})
    assert ill.returncode == 1 and "clash" in ill.stderr and "absent.so" in ill.stderr
