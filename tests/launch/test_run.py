"""`ortcfg run`."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import venv
from pathlib import Path

import pytest

from tests.processes import ROOT, command, environ, run

THREADS = "session.intra_op_num_threads"
ORTCFG = [sys.executable, "-m", "ortcfg"]

_REPORT = """
import json, os, sys
def report():
    import onnxruntime, ortcfg
    described = ortcfg.describe(onnxruntime.InferenceSession(os.environ["MODEL"]))
    print(json.dumps(described), flush=True)
"""


@pytest.fixture(autouse=True)
def _model(dense, monkeypatch):
    monkeypatch.setenv("MODEL", str(dense))


def program(code="report()"):
    Path("program.py").write_text(_REPORT + textwrap.dedent(code))
    return "--", sys.executable, os.path.abspath("program.py")


def reports(done):
    assert done.returncode == 0, done.stderr
    return list(map(json.loads, done.stdout.splitlines()))


def test_it_becomes_the_command():
    shell = 'read line; echo "$$ $line $1"; echo said >&2; exit 7'
    words = [*ORTCFG, "run", "--", "sh", "-c", shell, "sh", "--help"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(words, env=environ(), text=True, **pipes) as process:
        assert process.communicate("typed\n") == (f"{process.pid} typed --help\n", "said\n")
    assert process.returncode == 7


def test_signals_are_as_without_it():
    status = ["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]
    assert command("run", "--", *status).stdout == run(*status).stdout
    assert command("run", "--", "sh", "-c", "kill $$").returncode == -signal.SIGTERM
    under_nohup = run("nohup", *ORTCFG, "run", "--", *status, stdin=subprocess.DEVNULL)
    assert under_nohup.stdout == run("nohup", *status, stdin=subprocess.DEVNULL).stdout


def test_it_reaches_every_python_process_below_it():
    code = """
        import multiprocessing, subprocess
        if __name__ == "__main__":
            os.chdir("/")
            if sys.argv[1:]:
                sys.exit(report())
            subprocess.run(f"{sys.executable} {__file__} child", shell=True, check=True)
            for method in ("spawn", "forkserver", "fork"):
                process = multiprocessing.get_context(method).Process(target=report)
                process.start(), process.join()
            import ortcfg
            print(json.dumps(ortcfg.describe(ortcfg.Session(os.environ["MODEL"]))))
    """
    found = reports(command("run", "+profile=fast_start", "cache.dir=here", *program(code)))
    assert [report["profile"] for report in found] == ["fast_start"] * 5
    assert [report["cache"] for report in found] == ["built"] + ["hit"] * 4
    assert found[0]["settings"]["cache.dir"] == os.path.abspath("here")
    assert found[0]["sources"]["cache.dir"] == "override cache.dir=here"


def test_rules_are_handed_down_and_each_process_counts_auto(profiles):
    folder = profiles(app="models: {a: {match: dense.*, profile: mine}}", mine=f"{THREADS}: auto")
    code = """
        import shutil
        shutil.rmtree("conf")
        os.environ["ORT_INTRA_OP_NUM_THREADS"] = "5"
        report()
    """
    [found] = reports(command("run", "--config-dir", folder, "+profile=app", *program(code)))
    assert (found["rules"], found["settings"]) == (["a"], {THREADS: 5})


def test_a_nested_run_replaces_the_outer_one():
    code = "report(); print(json.dumps(os.environ['PYTHONPATH'].split(os.pathsep)))"
    own = [os.path.abspath("mine"), *filter(None, [os.environ.get("PYTHONPATH")])]
    done = command(
        *("run", "+profile=debug", "--", *ORTCFG, "run", "+profile=low_cpu", *program(code)),
        env={"PYTHONPATH": os.pathsep.join(own)},
    )
    found, path = reports(done)
    assert found["settings"] == {THREADS: 1} and path[1:] == own


def test_nothing_of_ours_reaches_standard_output_or_the_programs_log():
    code = """
        import logging
        logging.basicConfig(stream=sys.stdout, level=logging.DEBUG)
        report(), report()
    """
    done = command("run", "+profile=cuda", "verbose=true", *program(code))
    assert len(reports(done)) == 2
    assert done.stderr.count("ortcfg: Opened") == 2 and done.stderr.count("onnxruntime-gpu") == 1


def test_strict_and_a_session_that_names_no_profile():
    code = "import ortcfg; print(json.dumps(ortcfg.describe(ortcfg.Session(os.environ['MODEL']))))"
    [lenient] = reports(command("run", "+profile=cuda", *program(code)))
    assert list(lenient["skipped"]) == ["providers"]
    for source in (code, "report()"):
        strict = command("run", "+profile=cuda", "strict=true", *program(source))
        assert (strict.returncode, strict.stdout) == (1, "") and "ProfileError" in strict.stderr


@pytest.mark.parametrize(
    "words, status, message",
    [
        ("+profile=latncy -- touch ran", 1, "'latency'"),
        (f"{THREADS}=-1 -- touch ran", 1, "0 to 1024"),
        ("strct=true -- touch ran", 1, "'strict'"),
        ("-m +profile=stock,default -- touch ran", 1, "--multirun"),
        ("touch ran", 1, "after --"),
        ("--", 1, "after --"),
        ("-- no-such-command", 127, "no-such-command"),
        ("-- ./dense.onnx", 126, "Permission denied"),
        ("-- app.py", 127, "-- python SCRIPT"),
    ],
)
def test_a_mistake_stops_it_before_the_program_starts(words, status, message):
    done = command("run", *words.split())
    assert (done.returncode, done.stdout) == (status, "") and message in done.stderr
    assert not os.path.exists("ran")


def test_the_users_own_sitecustomize_still_runs():
    Path("mine").mkdir()
    Path("mine/sitecustomize.py").write_text("import onnxruntime\nMARK = 1")
    code = "import sitecustomize; assert sitecustomize.MARK; report()"
    path = os.pathsep.join(filter(None, ["mine", os.environ.get("PYTHONPATH")]))
    [found] = reports(command("run", "+profile=low_cpu", *program(code), env={"PYTHONPATH": path}))
    assert found["profile"] == "low_cpu"


def test_a_process_without_onnxruntime_is_hardly_touched():
    show = sys.executable, "-c", "import sys; print(*sys.modules); print(sys.path)"
    (modules, path), (own_modules, own_path) = (
        done.stdout.splitlines() for done in (command("run", "--", *show), run(*show))
    )
    assert set(modules.split()) - set(own_modules.split()) <= {
        "sitecustomize",
        "_ortcfg_import_hook",
        "_ortcfg_start",
    }
    assert path == own_path


def test_an_interpreter_with_a_broken_runtime_goes_on_with_one_warning(tmp_path):
    venv.create("bare")
    Path("onnxruntime.py").write_text("")
    done = command("run", "--", "bare/bin/python", "-c", "import onnxruntime; print('ran')")
    assert (done.returncode, done.stdout) == (0, "ran\n")
    assert done.stderr.count("\n") == 1 and "no profile applies" in done.stderr


@pytest.mark.parametrize(
    "words, own, expected", [([], None, "1"), ([], "0", "0"), (["env.telemetry=true"], None, "")]
)
def test_telemetry_is_off_unless_the_user_says_otherwise(words, own, expected):
    show = "--", "sh", "-c", "printf %s $ORT_DISABLE_TELEMETRY"
    assert command("run", *words, *show, env={"ORT_DISABLE_TELEMETRY": own}).stdout == expected


def test_the_help_says_how_to_see_that_it_works(cli):
    assert "verbose=true -- python" in cli("run", "--help").out


def test_measuring_workers_drop_it(dense):
    words = "bench", f"model={dense}", "profiles=[stock]", "rounds=1", "duration=0.01"
    done = command("run", "+profile=debug", "verbose=true", "--", *ORTCFG, *words, "format=json")
    assert json.loads(done.stdout)["profiles"][0]["settings"] == {} and "Opened" not in done.stderr


@pytest.mark.parametrize("path", ["theirs:$PYTHONPATH", "theirs"])
def test_it_applies_below_a_wrapper_with_its_own_sitecustomize(path):
    Path("theirs").mkdir()
    Path("theirs/sitecustomize.py").write_text("import onnxruntime\nMARK = 1")
    code = "import sitecustomize; assert sitecustomize.MARK; report()"
    wrapper = "--", "sh", "-c", f'PYTHONPATH={path} exec "$@"', "sh", *program(code)[1:]
    [found] = reports(command("run", "+profile=low_cpu", *wrapper))
    assert found["profile"] == "low_cpu"
    assert command("record", "output=seen", "+profile=stock", *wrapper).returncode == 0
    assert json.loads(Path("seen/summary.json").read_text())["models"][0]["sessions"] == 1


def test_it_reaches_an_interpreter_that_has_ortcfg_only_on_its_path():
    venv.create("bare")
    path = os.pathsep.join([str(ROOT), *sys.path])
    words = "run", "+profile=low_cpu", "--", "bare/bin/python", program()[-1]
    [found] = reports(command(*words, env={"PYTHONPATH": path}))
    assert found["profile"] == "low_cpu"


def test_an_isolated_interpreter_is_left_alone():
    code = "import sys; print([name for name in sys.modules if name.startswith('_ortcfg')])"
    assert command("run", "--", sys.executable, "-I", "-c", code).stdout == "[]\n"


def test_starting_a_command_needs_no_import():
    code = "import os, sys; before = set(sys.modules); exec(sys.stdin.read()); "
    code += "given_environment(); print(set(sys.modules) - before - {'errno'})"
    source = (ROOT / "ortcfg/launch/execution.py").read_text()
    assert run(sys.executable, "-S", "-c", code, input=source).stdout == "set()\n"
