"""Real programs, unedited, alone and under `ortcfg run`."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from benchmarks import programs
from benchmarks.models import files_for, minilm_folder
from benchmarks.serving import gunicorn
from tests.processes import ROOT, environ, run

# Between them, these have every key of the shipped CPU profiles that could change a program.
PROFILES = ["fast_start", "fast_start", "low_memory", "many_models", "reproducible"]
# The libraries leave the runtime's defaults as they are, which is what these findings are about.
OF_THE_DEFAULTS = {"idle_spinning", "slow_load", "too_many_threads", "retained_memory"}
WITH_PYTORCH = ROOT / "build/conda/pytorch/bin/python"  # It does not have ortcfg.


def launcher(profile):
    return [sys.executable, "-m", "ortcfg", "run", f"+profile={profile}", "verbose=true", "--"]


def opens(stderr):
    return [line for line in stderr.splitlines() if line.startswith("ortcfg: Opened")]


@pytest.mark.parametrize("name", [*programs.NAMES, "transformer"])
def test_a_program_gives_the_same_outputs(name, tmp_path):
    python = WITH_PYTORCH if name == "transformer" else sys.executable
    words = [python, "-m", "benchmarks.programs", name, *files_for(name, tmp_path)]

    def outputs(*before):
        file = tmp_path / "outputs.npz"
        done = run(*before, *words, "--requests=1", f"--outputs={file}", cwd=ROOT, timeout=600)
        assert done.returncode == 0, done.stderr
        # `reproducible` rightly warns of a model that draws random numbers.
        if "+profile=reproducible" not in before:
            assert done.stderr.count("ortcfg: ") == len(opens(done.stderr)), done.stderr
        return list(np.load(file).values()), opens(done.stderr)

    expected, _ = outputs()
    states = []
    for profile in PROFILES[1:3] if name == "transformer" else PROFILES:
        found, lines = outputs(*launcher(profile))
        assert len(lines) == (3 if name == "ocr" else 1)
        assert not any("cache skipped" in line for line in lines)
        states.append("cache hit" in lines[0])
        for ours, theirs in zip(found, expected, strict=True):
            if theirs.dtype.kind == "f":
                np.testing.assert_allclose(ours, theirs, atol=1e-4)
            else:
                np.testing.assert_array_equal(ours, theirs)
    assert states[:2] == [False, True]


@pytest.mark.parametrize("name", programs.NAMES)
def test_record_finds_only_what_a_library_really_does(name, tmp_path):
    words = [sys.executable, "-m", "benchmarks.programs", name, *files_for(name, tmp_path)]
    recorder = [sys.executable, "-m", "ortcfg", "record", f"output={tmp_path}/seen", "--"]
    done = run(*recorder, *words, "--requests=5", cwd=ROOT, timeout=600)
    assert done.returncode == 0, done.stderr
    summary = json.loads((tmp_path / "seen/summary.json").read_text("utf-8"))
    assert summary["models"]
    assert {finding["code"] for finding in summary["findings"]} <= OF_THE_DEFAULTS, done.stderr


@pytest.mark.parametrize(
    "profile, flags",
    [("many_workers", []), ("many_workers", ["--preload"]), ("default", ["--preload"])],
)
def test_a_gunicorn_service(tmp_path, profile, flags):
    env = environ({"MODEL": minilm_folder(tmp_path / "model"), "WEB_CONCURRENCY": 2})
    words = [*flags, "benchmarks.programs.service:app"]
    with gunicorn([], words[-1:], env | {"WEB_CONCURRENCY": "1"}, cwd=ROOT) as alone:
        expected = alone.ask()["vector"]
    # With several threads on any machine, an inherited session is one that hangs when released.
    env["ORT_INTRA_OP_NUM_THREADS"] = "3" if profile == "default" else ""
    with (
        open("log", "w") as log,
        gunicorn(
            launcher(profile), words, env, cwd=ROOT, stdout=log, stderr=subprocess.STDOUT
        ) as service,
    ):
        for answer in service.ask_each_worker(2):
            np.testing.assert_allclose(answer["vector"], expected, atol=1e-5)
    with open("log") as log:
        said = log.read()
    assert len(opens(said)) == (1 if flags else 2)
    assert said.count("Worker exiting") == 2 and "SIGKILL" not in said
    assert service.process.returncode == os.EX_OK
