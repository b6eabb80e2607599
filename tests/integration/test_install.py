"""The package as users get it: built from the sdist or from git, and run outside the checkout."""

import json
import shutil
import sys
import tarfile
import zipfile

import numpy as np
import onnxruntime
import pytest

from benchmarks.models import minilm, sigmoid, tokens
from tests.processes import ROOT, run

pytestmark = pytest.mark.xdist_group("installing")


def succeed(*command, **options):
    done = run(*command, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree, without anything that was built in it."""
    copy = tmp_path_factory.mktemp("source")
    listed = succeed(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT
    )
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    for words in ("init", "add .", "-c user.name=test -c user.email=test commit -m test"):
        succeed("git", *words.split(), cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source):
    succeed(sys.executable, "-m", "build", source)  # builds the wheel from the sdist
    return next(source.glob("dist/*.whl"))


def install(python, requirement, folder):
    succeed(python, "-m", "venv", folder)
    succeed(folder / "bin/python", "-m", "pip", "install", "--no-compile", requirement)
    return folder / "bin"


def test_what_is_shipped(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {
        "ortcfg/py.typed",
        "ortcfg/conf/profile/latency.yaml",
        "ortcfg/measure/report.html",
    } <= set(names)
    with tarfile.open(next(wheel.parent.glob("*.tar.gz"))) as sdist:
        assert not [name for name in sdist.getnames() if name.endswith(".so")]


def test_the_main_job_from_a_wheel_on_python_3_14(wheel, tmp_path):
    bin_ = install(ROOT / "build/conda/python-3.14/bin/python", wheel, tmp_path / "venv")
    np.savez("in.npz", **tokens(2, 16))
    words = "+profile=latency session.intra_op_num_threads=2 inputs=in.npz output=out.npz".split()
    succeed(bin_ / "python", "-m", "ortcfg", *words, f"model={minilm()}")
    [expected] = onnxruntime.InferenceSession(minilm()).run(None, tokens(2, 16))
    np.testing.assert_array_equal(np.load("out.npz")["last_hidden_state"], expected)

    assert "--multirun" in succeed(bin_ / "ortcfg", "--help")
    assert "launcher" in succeed(bin_ / "ortcfg", "--cfg", "hydra")
    swept = succeed(bin_ / "ortcfg", "-m", "+profile=stock,low_cpu", "format=json")
    assert len(json.loads(swept)["jobs"]) == 2
    for extra, words in {
        "triton": ["export", "+profile=low_cpu", "to=triton"],
        "report": ["bench", f"model={sigmoid()}", "report=r.html"],
        "submitit": ["-m", "hydra/launcher=submitit_local"],
    }.items():
        assert f"'{extra}' extra" in run(bin_ / "ortcfg", *words).stderr


def test_from_a_git_url(source, tmp_path):
    bin_ = install(sys.executable, f"git+{source.as_uri()}", tmp_path / "venv")
    assert "Ran on CPU" in succeed(bin_ / "ortcfg", "+profile=fast_start", f"model={sigmoid()}")
