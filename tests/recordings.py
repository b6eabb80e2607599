"""Small programs under `ortcfg record`."""

import json
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

from ortcfg.recording.reader import read_recording
from tests.processes import command

# The program knows nothing of ortcfg.
_PREAMBLE = """
import os, sys, threading, time
import numpy as np
import onnxruntime as ort
x = np.random.default_rng(1).random((2, 64), np.float32)
def options(threads=1, **entries):
    made = ort.SessionOptions()
    made.intra_op_num_threads = threads
    for key, text in entries.items():
        made.add_session_config_entry(key, text)
    return made
def session(model="dense.onnx", **keywords):
    return ort.InferenceSession(model, options(), **keywords)
"""


class Recorded(NamedTuple):
    status: int
    out: str
    err: str
    folder: Path

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    @property
    def findings(self):
        return {finding["code"]: finding for finding in self.summary["findings"]}

    @property
    def recording(self):
        return read_recording(self.folder)


def program(code, folder=Path()):
    """The command of a program with this code."""
    (folder / "app.py").write_text(_PREAMBLE + textwrap.dedent(code))
    return [sys.executable, "app.py"]


def record(code, *words, folder=Path(), **options):
    done = command(
        "record", "output=seen", *words, "--", *program(code, folder), cwd=folder, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    return Recorded(done.returncode, done.stdout, done.stderr, folder / "seen")


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
