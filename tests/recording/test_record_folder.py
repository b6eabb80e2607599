"""`record` replaces only its own files, that nobody is using, once it has new ones."""

import subprocess
import sys
from pathlib import Path

import pytest

import ortcfg
from ortcfg.recording.checking import recorded_models
from ortcfg.recording.reader import read_recording
from tests.processes import environ, run
from tests.recordings import program, record

SEEN = Path("seen")
FROM_BYTES = "session(open('dense.onnx', 'rb').read()).run(None, {'x': x})"
AGAIN = "record", "output=seen", "overwrite=true", "--"
NOTHING = sys.executable, "-S", "-c", "pass"

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs flock")


def contents():
    return {path: path.is_file() and path.read_bytes() for path in SEEN.rglob("*")}


def test_only_the_earlier_recordings_files_go(dense):
    record(FROM_BYTES)
    earlier = set(SEEN.glob("*/*"))
    assert {path.parent.name for path in earlier} == {"processes", "inputs", "models"}
    names = f"models/{'a' * 64}.onnx", f"inputs/{'b' * 16}-1.npz", "processes/notes.jsonl"
    mine = {SEEN / name for name in (*names, "space/mine", ".gitignore")}
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    done = record("session().run(None, {'x': x[:1]})", "overwrite=true")
    assert [path.read_text() for path in mine] == ["mine"] * 5
    assert not earlier & contents().keys() and not list(SEEN.glob(".next*"))
    assert done.summary["models"][0]["shapes"] == [{"inputs": {"x": [1, 64]}, "calls": 1}]
    [(setup, *_)] = recorded_models(done.recording)
    assert setup.path == str(dense) and len(list(SEEN.glob("inputs/*"))) == 3


def test_a_mistyped_command_leaves_the_earlier_recording(cli, dense):
    record(FROM_BYTES)
    before = contents()
    assert cli(*AGAIN, "./mistyped").status == 127
    failed = cli(*AGAIN, sys.executable, "mistyped.py")
    assert failed.status == 2 and "stays as it was" in failed.err
    assert contents() == before


def test_an_empty_folder_of_the_user_stays(cli):
    SEEN.mkdir()
    assert cli(*AGAIN, "./mistyped").status == 127
    assert list(SEEN.iterdir()) == []


@posix_only
def test_a_record_at_work_is_left_alone_and_a_killed_one_loses_nothing(cli, dense):
    setups = record(FROM_BYTES).recording.setups
    waiting = program("session(); print('ready', flush=True); input()")
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    words = [sys.executable, "-m", "ortcfg", *AGAIN, *waiting]
    with subprocess.Popen(words, env=environ(), **pipes) as first:
        first.stdout.readline()
        before = contents()
        second = cli(*AGAIN, *NOTHING)
        assert second.status == 1 and "in use by another ortcfg record" in second.err
        assert contents() == before
        first.kill()
        first.stdout.read()
    assert read_recording(SEEN).setups == setups
    assert cli(*AGAIN, *NOTHING).status == 0
    files = {path.name for path, content in contents().items() if content is not False}
    assert files == {".gitignore", "recording.json", "summary.json"}


@posix_only
def test_a_recording_that_is_being_replayed_is_left_alone(cli, dense):
    record(FROM_BYTES)
    said = []

    def record_again(share, name):
        said.append(cli(*AGAIN, *NOTHING).err)

    ortcfg.bench(recording=SEEN, profiles=["stock"], rounds=1, duration=0.01, progress=record_again)
    assert "in use by a replay" in said[0]
    assert cli(*AGAIN, *NOTHING).status == 0


def test_git_takes_a_recording_only_when_forced(dense):
    record(FROM_BYTES)
    run("git", "init", check=True)
    run("git", "add", ".", check=True)
    assert run("git", "ls-files").stdout.split() == ["app.py", "dense.onnx"]
    run("git", "add", "--force", "seen", check=True)
    assert "seen/recording.json" in run("git", "ls-files").stdout.split()
