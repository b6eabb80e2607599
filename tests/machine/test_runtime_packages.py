"""Faults among the installed runtimes. tests/integration repairs a real one."""

import json
import shlex
import sys
import tomllib

import pytest

from ortcfg.errors import LibraryError
from ortcfg.machine.installed import find_library
from ortcfg.machine.runtime_packages import install_fault
from tests.processes import ROOT, command, python, run, script

PIP = shlex.join([sys.executable, "-m", "pip"])


def add_record(folder, name, version="1.24.1", installer="pip", owns="onnxruntime"):
    dist_info = folder / f"{name.replace('-', '_')}-{version}.dist-info"
    dist_info.mkdir(parents=True)
    (dist_info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    (dist_info / "RECORD").write_text(f"{owns}/__init__.py,,\n{owns}/LICENSE,,\n")
    (dist_info / "INSTALLER").write_text(f"{installer}\n")


def install(folder, name, version="1.24.1", installer="pip"):
    """The files that matter here, as an installer leaves them."""
    add_record(folder, name, version, installer)
    (folder / "onnxruntime/capi").mkdir(parents=True, exist_ok=True)
    (folder / "onnxruntime/__init__.py").write_text(f'__version__ = "{version}"\n')
    (folder / f"onnxruntime/capi/libonnxruntime.so.{version}").touch()


@pytest.fixture
def site(tmp_path, monkeypatch):
    """An empty folder that takes the real runtime's place on the path."""
    standard = [entry for entry in sys.path if entry.endswith("lib-dynload")]
    folders = [tmp_path / "site", tmp_path / "system", tmp_path / "site", tmp_path / "absent"]
    monkeypatch.setattr(sys, "path", [*map(str, folders), *standard])
    monkeypatch.delitem(sys.modules, "onnxruntime", raising=False)
    return tmp_path / "site"


def test_the_requirements_for_an_own_runtime_are_all_the_others():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (ROOT / "requirements-own-runtime.txt").read_text().splitlines()
    [runtime] = [line for line in project["dependencies"] if line.startswith("onnxruntime")]
    listed = [line for line in lines if not line.startswith("#")]
    assert sorted([*listed, runtime]) == sorted(project["dependencies"])


@pytest.mark.parametrize("last", ["onnxruntime", "onnxruntime-gpu"])
def test_a_clash_keeps_the_chosen_build_and_loads_the_last(site, last):
    versions = {"onnxruntime": "1.32.0", "onnxruntime-gpu": "1.24.1"}
    for name in sorted(versions, key=lambda name: name == last):
        install(site, name, versions[name])
    assert install_fault().commands == [
        f"{PIP} uninstall -y onnxruntime onnxruntime-gpu",
        f"{PIP} install --no-deps onnxruntime-gpu==1.24.1",
    ]
    assert find_library().endswith(f"/libonnxruntime.so.{versions[last]}")


def test_an_environment_of_uv_is_repaired_with_uv(site):
    install(site, "onnxruntime-gpu", installer="uv")
    install(site, "onnxruntime", installer="uv")
    assert [shlex.split(line) for line in install_fault().commands] == [
        ["uv", "pip", "uninstall", "--python", sys.executable, "onnxruntime", "onnxruntime-gpu"],
        [
            "uv",
            "pip",
            "install",
            "--python",
            sys.executable,
            "--no-deps",
            "onnxruntime-gpu==1.24.1",
        ],
    ]


def test_plugins_and_companions_do_not_clash(site):
    install(site, "onnxruntime")
    for name in ("onnxruntime_qnn", "onnxruntime_genai", "optimum/onnxruntime"):
        add_record(site, f"onnxruntime-{name[-3:]}", owns=name)
    (site / "onnxruntime_half_removed-1.0.dist-info").mkdir()
    assert install_fault() is None


@pytest.mark.parametrize(
    "first, second, commands",
    [
        ("onnxruntime", "onnxruntime-gpu", [f"{PIP} uninstall -y onnxruntime"]),
        ("onnxruntime-gpu", "onnxruntime", None),
        ("onnxruntime", "onnxruntime", None),
    ],
)
def test_only_the_plain_build_hides_another(site, first, second, commands):
    install(site, first)
    install(site.with_name("system"), second)
    fault = install_fault()
    assert (fault and fault.commands) == commands


def test_a_missing_library_comes_with_the_repair(site):
    add_record(site, "onnxruntime-gpu")
    (site / "onnxruntime/capi").mkdir(parents=True)
    with pytest.raises(LibraryError, match=r"(?s)has lost files.*onnxruntime-gpu==1\.24\.1"):
        find_library()


@pytest.fixture
def hidden_build(tmp_path):
    """Variables under which the real runtime seems to hide a GPU build."""
    add_record(tmp_path / "other", "onnxruntime-gpu")
    return {"PYTHONPATH": tmp_path / "other"}


@pytest.mark.parametrize("kind", ["Session", "InferenceSession"])
def test_a_process_is_told_once(dense, hidden_build, kind):
    done = run(*script(f"for _ in 1, 2: ortcfg.{kind}({str(dense)!r})"), env=hidden_build)
    assert (done.returncode, done.stderr.count(" clash: ")) == (0, 1)


def test_run_speaks_for_its_program_and_doctor_agrees(dense, hidden_build):
    program = f"import onnxruntime; onnxruntime.InferenceSession({str(dense)!r})"
    ran = command("run", "--", sys.executable, "-c", program, env=hidden_build)
    diagnosis = command("doctor", "format=json", env=hidden_build)
    [problem] = json.loads(diagnosis.stdout)["problems"]
    assert (diagnosis.returncode, diagnosis.stderr.count(problem)) == (1, 1)
    assert (ran.returncode, ran.stderr.count(problem), ran.stderr.count(" clash: ")) == (0, 1, 1)
    assert problem in command("run", "--", "true", env=hidden_build).stderr


def test_measuring_is_not_silent_about_it(dense, hidden_build):
    assert command("trace", f"model={dense}", env=hidden_build).stderr.count(" clash: ") == 1


def test_a_program_with_another_fault_than_run_is_told(dense, hidden_build, tmp_path):
    add_record(tmp_path / "own", "onnxruntime-openvino")
    (tmp_path / "own/onnxruntime").mkdir()
    program = f"sys.path.insert(0, 'own'); ortcfg.Session({str(dense)!r})"
    ran = command("run", "--", *script(program), env=hidden_build)
    assert ran.stderr.count("onnxruntime-gpu clash") == ran.stderr.count("openvino clash") == 1


def test_the_check_stays_off_the_slow_imports(dense):
    code = f"ortcfg.Session({str(dense)!r}); print('importlib.metadata' in sys.modules)"
    python(code)  # The first start composes the profile, with Hydra.
    assert python(code) == "False"
