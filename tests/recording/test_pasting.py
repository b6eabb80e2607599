"""A command that is offered for pasting runs as it was given."""

import os
import random
import shutil
import subprocess
import sys

import pytest

from ortcfg.cli.declarations import VERBS
from ortcfg.cli.request import Command, read_request
from ortcfg.machine.cpus import cpus_here
from ortcfg.recording.pasting import path_override, shell_line
from tests.processes import command
from tests.recordings import program

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")

SHELLS = list(filter(shutil.which, ["sh", "bash", "zsh"]))
PIECES = [*"\n\n\\\\,,'\" \t\r$`!#*~=;&|(){}[]%-aé\x1b\u2028", "null", "\n\n  ", "${HOME}", "1.10"]


def text(chooser, pieces=PIECES):
    return "".join(chooser.choices(pieces, k=chooser.randint(1, 6)))


def pasted(lines, shell):
    """The words that `ortcfg` gets from each of these lines."""
    script = "ortcfg() { printf '%s\\0' $# \"$@\"; }\n" + "\n".join(lines)
    words = subprocess.check_output([shell], input=script.encode()).split(b"\0")[:-1]
    commands = []
    while words:
        count = int(words[0])
        commands.append(list(map(os.fsdecode, words[1 : count + 1])))
        del words[: count + 1]
    return commands


@pytest.mark.parametrize("shell", SHELLS)
def test_any_words_survive_the_shell(shell):
    chooser = random.Random(0)
    commands = [["", *(text(chooser, [*PIECES, "\udce9"]) for _ in range(3))] for _ in range(150)]
    lines = [shell_line(["ortcfg", *words]) for words in commands]
    assert all(line.replace("\n", "").isprintable() for line in lines)
    assert pasted(lines, shell) == commands


def test_any_folder_survives_as_an_override():
    chooser, tune = random.Random(1), Command(VERBS["tune"], None, None)
    for path in ["null", "True", "1e3", "???", *(f"a{text(chooser)}" for _ in range(100))]:
        request = read_request(tune, [path_override("recording", path)])
        assert request.arguments["recording"] == path


@pytest.mark.parametrize("seed", range(2))
def test_what_record_prints_has_the_words_that_it_was_given(dense, seed):
    chooser = random.Random(seed)
    threads = cpus_here().share().number + 1
    words = program(f"ort.InferenceSession('dense.onnx', options({threads})).run(None, {{'x': x}})")
    words += ["--", "null", *(text(chooser) for _ in range(20))]
    overrides = [
        "+profile=stock",
        "session.logid=${oc.env:PRIVATE}",
        "unchecked.word='null'",
        r"unchecked.path='a\b,c\\'",
        "~cache.enabled",
        "providers=[{cpu:{}}]",
        *(path_override(f"unchecked.key{n}", text(chooser)) for n in range(10)),
    ]
    done = command("record", "output='a,b'", *overrides, "--", *words, env={"PRIVATE": "hunter2"})
    assert done.returncode == 0, done.stderr
    said, _, last = done.stderr.partition("\n\nWrote a,b")
    remedy = said[said.index("    ortcfg run ") :]
    for shell in SHELLS:
        ran, tuned = pasted([remedy, last.partition("\n")[2]], shell)
        assert ran == ["run", *overrides, "session.intra_op_num_threads=auto", "--", *words]
        assert tuned[:2] == ["tune", "recording='a,b'"]
