"""--multirun and --cfg, which are Hydra's own machinery."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import yaml

from tests.processes import command

THREADS = "session.intra_op_num_threads"


def test_cfg(cli, monkeypatch):
    monkeypatch.setenv("WEB_CONCURRENCY", "3")
    assert (
        "${oc.env"
        in yaml.safe_load(cli("+profile=many_workers", "--cfg", "job").out)["env"]["workers"]
    )
    assert cli("+profile=many_workers", "-c", "job", "--resolve", "-p", "env").out == "workers: 3\n"
    assert list(yaml.safe_load(command("--cfg", "all", "--resolve").stdout)) == ["hydra", "session"]


def test_a_sweep_gives_each_job_a_process_and_a_folder(dense, tmp_path):
    done = command(
        "--multirun",
        "+profile=default,many_models",
        "shapes.batch=range(1,3)",
        f"model={dense}",
        "output=out.npz",
        "hydra.sweep.dir=sweep",
        "format=json",
    )
    assert done.returncode == 0, done.stderr
    assert [job["profile"] for job in json.loads(done.stdout)["jobs"]] == ["default"] * 2 + [
        "many_models"
    ] * 2
    assert [len(np.load(f"sweep/{n}/out.npz")["y"]) for n in range(4)] == [1, 2, 1, 2]


def test_a_sweep_is_checked_before_it_starts_and_survives_a_failing_job(dense):
    wrong = command("-m", f"{THREADS}=1,-1", f"model={dense}", "hydra.sweep.dir=wrong")
    assert wrong.returncode == 1 and "0 to 1024" in wrong.stderr and not os.path.exists("wrong/0")
    mixed = command("-m", f"model=absent.onnx,{dense}", "output=o.npz", "hydra.sweep.dir=mixed")
    assert mixed.returncode == 1 and "#0: Cannot read" in mixed.stderr
    assert os.path.exists("mixed/1/o.npz")


@pytest.mark.parametrize(
    "words, message",
    [
        ("+profile=glob(zz*)", "no job would run"),
        ("hydra.sweep.dir=dense.onnx", "dense.onnx"),
        ("hydra/launcher=nothing", "Available options"),
        ("seed=shuffle(range(0,1000000000000))", "limit of 1000 jobs"),
        ("seed=range(1,5,0)", "step other than 0"),
        ("session.logid=${hydra:job.nmu}", "no value for 'job.nmu'"),
        ("run", "cannot go with --multirun"),
        ("output=/tmp/o.npz", "Every job would write"),
    ],
)
def test_a_sweep_that_cannot_run_says_why(dense, words, message):
    done = command("--multirun", words)
    assert done.returncode == 1 and message in done.stderr and "HYDRA_FULL" not in done.stderr


def test_the_limit_is_on_the_product_of_the_values():
    done = command("-m", "seed=range(0,40)", "shapes.batch=range(1,41)")
    assert done.returncode == 1 and "limit of 1000 jobs" in done.stderr
    assert os.listdir() == []


def test_the_limit_holds_for_a_sweepers_own_values():
    Path("conf/hydra/sweeper").mkdir(parents=True)
    Path("conf/hydra/sweeper/mine.yaml").write_text(
        "defaults: [basic]\nparams: {seed: 'range(0,1e12)'}"
    )
    done = command("-m", "config_dir=conf", "hydra/sweeper=mine")
    assert done.returncode == 1 and "limit of 1000 jobs" in done.stderr, done.stderr


def test_a_job_resolves_now_and_hydra(profiles):
    folder = profiles(p="unchecked: {job: '${hydra:job.num}', dir: '${hydra:sweep.dir}'}")
    words = f"config_dir={folder}", "+profile=p", f"{THREADS}=1,2", "format=json"
    done = command("-m", *words, "session.logid=${now:%H%M%S%f}")
    assert done.returncode == 0, done.stderr
    first, second = json.loads(done.stdout)["jobs"]
    assert [job["settings"]["unchecked.job"] for job in (first, second)] == [0, 1]
    assert first["settings"]["session.logid"].isdecimal()
    assert first["settings"]["session.logid"] == second["settings"]["session.logid"]
    assert Path(second["folder"]) == Path(second["settings"]["unchecked.dir"], "1").absolute()
    recorded = yaml.safe_load(Path(second["folder"], ".hydra/config.yaml").read_text())
    assert recorded["unchecked"]["job"] == 1


def test_folders_named_by_their_overrides():
    naming = "hydra.sweep.dir=out", "hydra.sweep.subdir=${hydra.job.override_dirname}"
    done = command("-m", "+profile=low_cpu", *naming)
    assert done.returncode == 0, done.stderr
    assert os.path.isdir("out/+profile=low_cpu")


def test_another_launcher():
    words = "hydra/launcher=submitit_local", "session.logid=job${hydra:job.num}", "format=json"
    done = command("-m", *words)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["jobs"][0]["settings"]["session.logid"] == "job0"
