"""Whole commands, with ortcfg's own start counted, against the program alone.

Run this where ortcfg is installed from its wheel: an editable install slows every start of Python.
Names of benchmarks as arguments run only those.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import models
from benchmarks.method import Figures, interleaved, report, run_chosen
from benchmarks.unmodified import ALONE, launcher

_OFFICIAL = "import onnxruntime; session = onnxruntime.InferenceSession(sys.argv[1])"
_SESSION = "import ortcfg; session = ortcfg.Session(sys.argv[1], 'fast_start')"
_SIGMOID = "session.run(None, {'x': np.ones((3, 4, 5), np.float32)})"
_MINILM = "session.run(None, {i.name: np.ones((1, 32), np.int64) for i in session.get_inputs()})"
_DECODER = """
empty, prompt = np.ones((1, 12, 0, 64), np.float32), np.arange(8)[None]
session.run(None, {i.name: empty if "past" in i.name else prompt for i in session.get_inputs()})
"""


def python(opening: str, request: str, model: str) -> list[str]:
    return [sys.executable, "-P", "-c", f"import sys, numpy as np\n{opening}\n{request}", model]


def cost(command: list[str], env: dict[str, str] | None = None) -> Figures:
    started = time.perf_counter()
    with subprocess.Popen(command, env=env) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed.")
    return {
        "ms": (time.perf_counter() - started) * 1000,
        "CPU ms": (usage.ru_utime + usage.ru_stime) * 1000,
        "peak MiB": usage.ru_maxrss / 1024,
    }


def compared(commands: dict[str, list[str]], rounds: int) -> list[list[Figures]]:
    return list(interleaved(lambda side: cost(commands[side]), list(commands), rounds).values())


def tiny_model(scratch: Path) -> None:
    official = python(_OFFICIAL, _SIGMOID, models.sigmoid())
    commands = {
        ALONE: official,
        "run": [*launcher("fast_start"), *official],
        "Session": python(_SESSION, _SIGMOID, models.sigmoid()),
    }
    alone, under_run, session = compared(commands, rounds=40)
    report("sigmoid.onnx: under run / alone", "CPU ms", under_run, alone, at_most=1.15)
    report("sigmoid.onnx: Session / the official API", "ms", session, alone, at_most=1.05)


def minilm(scratch: Path) -> None:
    official = python(_OFFICIAL, _MINILM, models.minilm())
    commands = {
        ALONE: official,
        "run": [*launcher("fast_start"), *official],
        "Session": python(_SESSION, _MINILM, models.minilm()),
    }
    alone, under_run, session = compared(commands, rounds=20)
    report("MiniLM: alone / under run", "ms", alone, under_run, 1.7)
    report("MiniLM: the official API / Session", "ms", alone, session, 1.7)


def first_start(scratch: Path) -> None:
    """Nothing is stored: the profile is composed, and the model optimized, saved and verified."""
    empty = scratch / "empty"
    for name, request in (("sigmoid", _SIGMOID), ("minilm", _MINILM)):
        official = python(_OFFICIAL, request, getattr(models, name)())

        def sample(side: str, official: list[str] = official) -> Figures:
            shutil.rmtree(empty, ignore_errors=True)
            return cost([*launcher(side), *official], os.environ | {"ORTCFG_CACHE_DIR": str(empty)})

        ours, alone = interleaved(sample, ["fast_start", ALONE], rounds=6).values()
        report(f"a first start, {name}: under run / alone", "ms", ours, alone)


def launcher_alone(scratch: Path) -> None:
    commands = {"run": [*launcher("fast_start"), "true"], "python": [sys.executable, "-c", "pass"]}
    report("run -- true / a bare Python", "ms", *compared(commands, rounds=100), at_most=2)


def other_processes(scratch: Path) -> None:
    show = [sys.executable, "-c", "import json, os; print(json.dumps(dict(os.environ)))"]
    below_run = json.loads(subprocess.check_output([*launcher("fast_start"), *show]))
    environments = {"below run": below_run, ALONE: dict(os.environ)}
    bare = [sys.executable, "-c", "pass"]
    sides = interleaved(lambda side: cost(bare, environments[side]), list(environments), 100)
    report("a bare Python: below run / alone", "ms", *sides.values(), at_most=1.25)


def decoder(scratch: Path) -> None:
    # A child's peak starts at that of its parent, so another process builds the model.
    with ProcessPoolExecutor(1) as other:
        official = python(_OFFICIAL, _DECODER, other.submit(models.decoder, scratch).result())
    commands = {"low_memory": [*launcher("low_memory"), *official], ALONE: official}
    report("distilgpt2: low_memory / alone", "peak MiB", *compared(commands, 3), at_most=1.05)


if __name__ == "__main__":
    run_chosen(tiny_model, minilm, first_start, launcher_alone, other_processes, decoder)
