"""`tune -- COMMAND`: from a program to a profile that is confirmed on that program."""

import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import pytest

import ortcfg
from ortcfg.measure.rounds import Rounds
from ortcfg.measure.tuning.search import Search
from tests.c_programs import compile_program, needs_preload
from tests.processes import command, environ
from tests.recordings import program

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("measuring")]

THREADS = "session.intra_op_num_threads"
ONE_CHANGE = [f"space.{THREADS}=[3]", f"only=[{THREADS}]", "duration=0.01", "budget=3000"]
APP = """
s = ort.InferenceSession("dense.onnx")
threads = s.get_session_options().intra_op_num_threads
runs = open("runs.txt").read().split() if os.path.exists("runs.txt") else []
print(threads, file=open("runs.txt", "a"))
assert sys.stdin.read() == ""
"""
WORK = "for _ in range(5): s.run(None, {'x': x})\n"


@pytest.fixture(autouse=True)
def _every_change_is_a_gain(monkeypatch, dense, tmp_path_factory):
    """The runs are real. Only their figures are set, so that nothing is timed."""
    add_to_round = Rounds.add_to_round

    def add_with_set_figures(rounds, candidate):
        add_to_round(rounds, candidate)
        for sample in rounds.samples[candidate.name]:
            sample.metrics.update(dict.fromkeys(sample.metrics, 1 if candidate.settings else 2))

    monkeypatch.setattr(Rounds, "add_to_round", add_with_set_figures)
    monkeypatch.setattr("ortcfg.measure.subjects.replay.subject.doubts_about", lambda *_: [])
    monkeypatch.setattr("ortcfg.measure.tuning.search._SCREENING_ROUNDS", 1)
    monkeypatch.setattr(Search, "_is_the_command_about_as_quick", False)
    monkeypatch.setattr("ortcfg.measure.tuning.confirming.CONFIRMING_ROUNDS", 3)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("private")))
    yield
    assert os.listdir(tempfile.tempdir) == []


def tune(cli, code, *words):
    return cli("tune", "output=app.yaml", *ONE_CHANGE, *words, "--", *program(APP + code))


def runs():
    return Path("runs.txt").read_text().split()


@pytest.mark.parametrize("objective, label", [("cpu", "CPU time"), ("latency", "mean latency")])
def test_the_winner_is_confirmed_on_the_real_command(cli, objective, label):
    ran = tune(cli, WORK + "print('same')", f"objective={objective}")
    assert ran.status == 0 and "many times" in ran.err and "confirm=replay" in ran.err
    assert "% of the budget" in ran.err
    assert f"on the real command: {THREADS}=3 has 2x lower {label}" in ran.out
    assert "The whole command: wall time 2 s to 1 s, CPU time" in ran.out
    assert runs().count("3") == 4 and runs().count("0") >= 5

    pasted = shlex.split(ran.out.splitlines()[-1])
    assert pasted[:4] == ["ortcfg", "run", "+profile=./app.yaml", "--"]
    assert command(*pasted[1:], stdin=subprocess.DEVNULL).stdout == "same\n" and runs()[-1] == "3"


def test_the_finalists_play_off_on_a_quick_command(cli, monkeypatch):
    monkeypatch.setattr(Search, "_is_the_command_about_as_quick", True)
    ran = tune(cli, WORK, "objective=cpu")
    assert f"on the real command: {THREADS}=3 has 2x lower CPU time" in ran.out
    # Each finalist runs once to fill the caches, and twice in the play-off.
    assert runs().count("1") == 3 and runs().count("3") == 3 + 3


@pytest.mark.parametrize("word", ["confirm=replay", "objective=retained_memory", "budget=60"])
def test_confirming_on_the_replay_runs_the_command_once(cli, word):
    pause = "time.sleep(4)" if word == "budget=60" else ""
    data = tune(cli, WORK + pause, word, "format=json").json
    assert (data["improved"], data["confirmed_on"], runs()) == (True, "replay", ["0"])
    assert "rests on the replay" in data["summary"]


@pytest.mark.parametrize("is_lossy", [False, True])
def test_another_standard_output_is_accepted_only_if_lossy(cli, is_lossy):
    ran = tune(cli, WORK + "print('threads', threads)", f"lossy={is_lossy}")
    assert "'threads 3' in place of 'threads 0'" in ran.out
    assert bool(ortcfg.load_profile("./app.yaml")) == is_lossy


@pytest.mark.parametrize("code", [WORK + "sys.exit(threads)", f"if not threads:\n {WORK}"])
def test_a_change_under_which_the_command_fails_or_does_less_is_refused(cli, code):
    ran = tune(cli, code)
    assert ran.out.startswith("Keep the baseline") and "failed in the confirmation" in ran.out
    assert not ortcfg.load_profile("./app.yaml")


@pytest.mark.parametrize("working_runs", [1, 3])
def test_a_rerun_that_skips_its_work_is_no_evidence(cli, working_runs):
    code = f"if threads or len(runs) < {working_runs}:\n {WORK}"
    data = tune(cli, code, "objective=cpu", "format=json").json
    assert data["confirmed_on"] == "replay"
    assert "a later run of it made 0 calls of dense.onnx, not 5" in data["summary"]


@pytest.mark.parametrize(
    "words, message",
    [
        ([sys.executable, "-c", "raise SystemExit(3)"], "failed with status 3"),
        ([sys.executable, "-c", "pass"], "No ONNX Runtime session was seen"),
        (["no-such-program"], "Cannot run 'no-such-program'"),
    ],
)
def test_a_command_that_gives_nothing_to_tune_is_an_error(cli, words, message):
    ran = cli("tune", "output=app.yaml", "--", *words)
    assert ran.status == 1 and message in ran.err and not Path("app.yaml").exists()


def test_a_mistake_in_the_arguments_is_found_before_the_command_runs(cli):
    assert "not in the search space" in tune(cli, WORK, "only=[session.nothing]").err
    with pytest.raises(ortcfg.ArgumentError, match="command is a list"):
        ortcfg.tune(command="python app.py")
    assert not Path("runs.txt").exists()


@needs_preload
def test_a_program_in_another_language(tmp_path):
    built = compile_program('show(open_path("dense.onnx", start()));')
    space = {THREADS: [3]}
    result = ortcfg.tune(command=[built], space=space, only=[THREADS], duration=0.01, budget=3000)
    assert (result.confirmed_on, dict(result.profile)) == ("command", {THREADS: 3})
    assert result.confirmation.profiles[1].output_difference == 0


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("It did not happen within two minutes.")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_server_is_recorded_until_a_signal_and_nothing_is_left(number):
    server = program(
        APP + WORK + "print(os.getpid(), file=open('ready', 'w'), flush=True)\ntime.sleep(600)"
    )
    words = [sys.executable, "-m", "ortcfg", "tune", "only=[]", "format=json", "--", *server]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    options = {"env": environ({"TMPDIR": tempfile.tempdir}), "preexec_fn": heed}
    with subprocess.Popen(words, stdout=subprocess.PIPE, **options) as tuning:
        wait_until(lambda: Path("ready").exists() and Path("ready").read_text())
        tuning.send_signal(number)
        said = tuning.communicate(timeout=120)[0]
    wait_until(lambda: not os.listdir(tempfile.tempdir))
    status = Path(f"/proc/{int(Path('ready').read_text())}/stat")
    assert runs() == ["0"] and (not status.exists() or ") Z" in status.read_text())
    if number == signal.SIGINT:
        assert tuning.returncode == 0 and "never started again" in json.loads(said)["summary"]
