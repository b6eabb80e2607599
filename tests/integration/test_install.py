"""The package as users get it: built from the sdist or from git, and run outside the checkout."""

import json
import os
import re
import shlex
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
    # The tools are in this environment, and make must not install the copy into it.
    tools = f"--assume-old={sys.prefix}/with-wheel"
    succeed("make", "wheel", f"VENV={sys.prefix}", tools, cwd=source)
    return next(source.glob("dist/*.whl"))


def install(python, requirement, folder, env=None):
    succeed(python, "-m", "venv", folder)
    succeed(folder / "bin/python", "-m", "pip", "install", "--no-compile", requirement, env=env)
    return folder / "bin"


def test_what_is_shipped(wheel):
    assert "-cp311-abi3-" in wheel.name
    # ONNX Runtime's own wheels need glibc 2.28, and ours must ask for no more.
    assert min(map(int, re.findall(r"manylinux_2_(\d+)_", wheel.name))) <= 28
    names = zipfile.ZipFile(wheel).namelist()
    assert {
        "ortcfg/py.typed",
        "ortcfg/backends/preload/libortcfg-x86_64.so",
        "ortcfg/conf/profile/latency.yaml",
        "ortcfg/reports/pages/report.html",
    } <= set(names)
    with tarfile.open(next(wheel.parent.glob("*.tar.gz"))) as sdist:
        assert not [name for name in sdist.getnames() if name.endswith(".so")]


def test_the_main_job_from_a_wheel_on_python_3_14_with_no_compiler(wheel, source, tmp_path):
    python = ROOT / "build/conda/python-3.14/bin/python"
    no_compiler = {"PATH": tmp_path / "venv/bin", "CC": None, "PIP_NO_CACHE_DIR": 1}
    bin_ = install(python, wheel, tmp_path / "venv", no_compiler)
    [sdist] = source.glob("dist/*.tar.gz")
    building = run(bin_ / "pip", "wheel", "--no-deps", sdist, env=no_compiler, timeout=600)
    assert re.search(r"No such file or directory: '\S*cc'", building.stdout + building.stderr)

    np.savez("in.npz", **tokens(2, 16))
    words = "+profile=latency session.intra_op_num_threads=2 inputs=in.npz output=out.npz".split()
    succeed(bin_ / "python", "-m", "ortcfg", *words, f"model={minilm()}")
    [expected] = onnxruntime.InferenceSession(minilm()).run(None, tokens(2, 16))
    np.testing.assert_array_equal(np.load("out.npz")["last_hidden_state"], expected)

    assert "--multirun" in succeed(bin_ / "ortcfg", "--help")
    assert "launcher" in succeed(bin_ / "ortcfg", "--cfg", "hydra")
    swept = succeed(bin_ / "ortcfg", "-m", "+profile=stock,low_cpu", "format=json")
    assert len(json.loads(swept)["jobs"]) == 2
    for missing, words in {
        "'triton' extra": ["export", "+profile=low_cpu", "to=triton"],
        "matplotlib": ["bench", f"model={sigmoid()}", "report=r.html"],
        "'submitit' extra": ["-m", "hydra/launcher=submitit_local"],
    }.items():
        assert missing in run(bin_ / "ortcfg", *words).stderr


def test_from_a_git_url(source, tmp_path):
    bin_ = install(sys.executable, f"git+{source.as_uri()}", tmp_path / "venv")
    assert "Ran on CPU" in succeed(bin_ / "ortcfg", "+profile=fast_start", f"model={sigmoid()}")


WITHOUT_THE_GIL = """
import sys
from concurrent.futures import ThreadPoolExecutor
import numpy as np
import ortcfg

session = ortcfg.Session(sys.argv[1])
inputs = np.random.default_rng(0).random((200, 3, 4, 5), np.float32)
with ThreadPoolExecutor(4) as pool:
    outputs = list(pool.map(lambda x: session.run(None, {"x": x})[0], inputs))
np.testing.assert_allclose(outputs, 1 / (1 + np.exp(-inputs)), atol=1e-6)
assert not sys._is_gil_enabled()
"""


def test_from_the_sdist_on_free_threaded_python(wheel, tmp_path):
    [sdist] = wheel.parent.glob("*.tar.gz")
    bin_ = install(ROOT / "build/conda/python-3.14t/bin/python", sdist, tmp_path / "venv")
    succeed(bin_ / "python", "-c", WITHOUT_THE_GIL, sigmoid())
    assert "Ran on CPU" in succeed(bin_ / "ortcfg", "+profile=fast_start", f"model={sigmoid()}")


ON_OPENVINO = """
import json, sys
import numpy as np
import ortcfg

model, feed = sys.argv[1], dict(np.load("in.npz"))
[expected] = ortcfg.Session(model).run(None, feed)
openvino = {"openvino": {"device_type": "CPU", "precision": "FP32"}}
profile = {"providers": [openvino], "session.enable_profiling": True}
for kind in ortcfg.Session, ortcfg.InferenceSession:
    session = kind(model, profile=profile)
    np.testing.assert_allclose(session.run(None, feed)[0], expected, atol=1e-3)
    trace = json.load(open(session.end_profiling()))
    places = {event["args"]["provider"] for event in trace if event["cat"] == "Node"}
    assert places == {"OpenVINOExecutionProvider"}, places
"""


def runtime_files(venv):
    files = venv.glob("lib/*/site-packages/onnxruntime*/**/*")
    return {
        path: (path.stat().st_ino, path.stat().st_ctime_ns)
        for path in files
        if path.is_file() and path.suffix != ".pyc"
    }


def test_installing_beside_openvino_and_repairing_a_clash(source, wheel, tmp_path):
    venv = tmp_path / "my venv"
    bin_ = install(sys.executable, "onnxruntime-openvino", venv)
    ortcfg = bin_ / "python", "-m", "ortcfg"
    np.savez("in.npz", **tokens(1, 8))

    def check_that_it_is_sound():
        done = run(bin_ / "python", "-c", ON_OPENVINO, minilm())
        assert done.returncode == 0 and "clash" not in done.stderr, done.stderr
        facts = json.loads(succeed(*ortcfg, "doctor", "format=json"))
        assert [name.split()[0] for name in facts["distributions"]] == ["onnxruntime-openvino"]

    before = runtime_files(venv)
    [one_line] = re.findall("`(pip install -r .*?)`", (ROOT / "docs/installing.md").read_text())
    activated = {"PATH": f"{bin_}{os.pathsep}{os.environ['PATH']}"}
    succeed("sh", "-c", one_line, cwd=source, env=activated)
    assert before and runtime_files(venv) == before
    check_that_it_is_sound()

    succeed(bin_ / "pip", "install", "--no-compile", wheel)  # The plain install does the damage.
    diagnosis = run(*ortcfg, "doctor", "format=json")
    [problem] = json.loads(diagnosis.stdout)["problems"]
    assert diagnosis.returncode == 1 and "onnxruntime and onnxruntime-openvino clash" in problem
    for launcher, opening in [
        ([], "import ortcfg; ortcfg.Session"),
        ([], "import ortcfg; ortcfg.InferenceSession"),
        ([*ortcfg, "run", "--"], "import onnxruntime; onnxruntime.InferenceSession"),
    ]:
        done = run(*launcher, bin_ / "python", "-c", f"{opening}({sigmoid()!r})")
        assert (done.returncode, done.stderr.count(problem)) == (0, 1), done.stderr

    for repair in problem.splitlines()[1:]:
        succeed(*shlex.split(repair))
    check_that_it_is_sound()
