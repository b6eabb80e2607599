"""Secrets are planted wherever users keep them. No verb may write one outside the recording."""

import os
import stat
from pathlib import Path

import numpy as np
import onnx
import pytest

from ortcfg.cli.declarations import VERBS
from tests import models
from tests.c_programs import compile_program
from tests.processes import command
from tests.recordings import program

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("measuring")]

MARK = "hunter2"
PROFILE = """
defaults: [fast_start]
session.logid: ${oc.env:SECRET}
unchecked.vendor.token: Bearer ${oc.env:SECRET}
"""
PROGRAM = f"""
    given = options(**{{"vendor.key": "{MARK}-entry"}})
    providers = [("CPUExecutionProvider", {{"token": "{MARK}-option"}})]
    for model in ("text.onnx", open("private.onnx", "rb").read()):
        opened = ort.InferenceSession(model, given, providers)
        opened.run(None, {{"x": np.array(["{MARK}-input"], object)}})
"""
C_PROGRAM = """
    OrtSessionOptions *options = start();
    check(ort.AddSessionConfigEntry(options, "vendor.key", words[1]));
    open_path("text.onnx", options), open_bytes("private.onnx", options);
"""


def test_no_verb_writes_a_secret(cli, profiles, monkeypatch, dense, tmp_path_factory):
    monkeypatch.setenv("SECRET", f"{MARK}-variable")
    text = onnx.load_from_string(models.unary("Identity", onnx.TensorProto.STRING, [1]))
    onnx.save(text, "text.onnx")
    text.graph.name = f"{MARK}-model"
    onnx.save(text, "private.onnx")
    np.save("inputs.npy", np.array([f"{MARK}-input"]))
    Path("config.pbtxt").write_text(
        'parameters { key: "execution_mode" value { string_value: "1" } }'
    )
    profile = "--config-dir", profiles(app=PROFILE), "+profile=app"
    app = "--", *program(PROGRAM), f"--api-key={MARK}-argument"
    built = tmp_path_factory.mktemp("built")
    given = set(Path().rglob("*"))

    quick, model = ("duration=0.01",), ("model=text.onnx", "inputs=inputs.npy")
    no_search = "only=[]"
    jobs = [
        ("run", *profile, "log=log.jsonl", *app),
        ("run", *profile, "log=log.jsonl", "--", compile_program(C_PROGRAM, built), MARK),
        ("record", *profile, "output=seen", "report=record.html", *app),
        ("bench", *profile, "rounds=1", "output=command.json", "report=command.html", *app),
        ("bench", *profile, *model, *quick, "rounds=1", "output=b.json", "report=b.html"),
        ("bench", *profile, "recording=seen", *quick, "rounds=1", "output=r.json", "report=r.html"),
        (
            "tune",
            *profile,
            *model,
            *quick,
            no_search,
            "output=t.yaml",
            "samples=t.json",
            "report=t.html",
        ),
        ("tune", *profile, "recording=seen", *quick, no_search, "output=s.yaml", "samples=s.json"),
        (
            "tune",
            *profile,
            *quick,
            no_search,
            "output=c.yaml",
            "samples=c.json",
            "report=c.html",
            *app,
        ),
        ("trace", *profile, *model, "report=trace.html"),
        ("check", *profile, "recording=seen"),
        ("export", *profile, "to=json"),
        ("import", "source=config.pbtxt", "output=imported.yaml"),
        (*profile, f"model={dense}", "output=outputs.npz"),
        ("explain", "session.logid"),
        ("list", *profile[:2]),
        ("doctor",),
        ("cache",),
    ]
    assert VERBS.keys() <= {job[0] for job in jobs}
    for job in jobs:
        if job[0] in ("run", "record"):
            done = command(*job)
            assert done.returncode == 0, done.stderr
        else:
            ran = cli(*job)
            assert ran.status == 0, (job, ran.err)

    written = {*Path().rglob("*"), *Path(os.environ["ORTCFG_CACHE_DIR"]).rglob("*")} - given
    shared = [path for path in written if path.is_file() and path.parts[0] != "seen"]
    assert [path for path in shared if MARK.encode() in path.read_bytes()] == []
    assert "${oc.env:SECRET}" in Path("t.yaml").read_text()
    assert stat.S_IMODE(Path("seen").stat().st_mode) == 0o700
    assert "*" in Path("seen/.gitignore").read_text().split()
