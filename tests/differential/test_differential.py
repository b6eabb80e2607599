"""A program under `run` or `record` must behave as it does alone.

Each file in programs/ is one program, which knows nothing of ortcfg. It runs in a folder of its
own that holds the models below, and prints what it sees: outputs, exceptions, signals, variables
and lifetimes. Its standard output, the way it ends and the files that it leaves are compared.
A folder in programs/ is a program of several files, which starts at main.py. A C program gets
tests/c_client.h before it.

By itself it tries the profiles that differ most, and `make test-differential` tries them all.
"""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests import models
from tests.c_programs import compile_program
from tests.processes import run

pytestmark = pytest.mark.slow

PROGRAMS = sorted(path for path in (Path(__file__).parent / "programs").glob("[a-z]*"))
CPU_PROFILES = """default latency throughput low_cpu low_memory many_models many_workers fast_start
reproducible debug stock""".split()
# Together these two have the cache, run options, one thread and no arena.
QUICK_PROFILES = ["low_memory", "debug"]

_HEADER = '<ir_version: 9, opset_import: ["": 17]> g '
_RANDOM = """(float[3] x) => (float[3] y) {
    a = Identity(x) b = Identity(a) c = Relu(b) r = RandomUniformLike(c) y = Add(c, r) }"""


@pytest.fixture(scope="module")
def model_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    (folder / "relu.onnx").write_bytes(models.unary("Relu", shape=["n"]))
    (folder / "text.onnx").write_bytes(models.unary("Identity", onnx.TensorProto.STRING))
    onnx.save(onnx.parser.parse_model(_HEADER + _RANDOM), folder / "random.onnx")
    models.save(models.dense(), folder / "dense.onnx")
    models.save(models.slow(), folder / "slow.onnx")
    models.save(models.slow_to_load(), folder / "slow_load.onnx")
    np.save(folder / "x.npy", models.X)
    return folder


def behaviour(program, model_folder, folder, *launcher):
    """What can be seen of the program from outside."""
    shutil.copytree(model_folder, folder)
    script = program / "main.py" if program.is_dir() else program
    command = (
        [program]
        if os.access(program, os.X_OK) and program.is_file()
        else [sys.executable, "-B", script]
    )
    words = [sys.executable, "-m", "ortcfg", *launcher, "--"] if launcher else []
    done = run(*words, *command, cwd=folder)
    files = sorted(path.name for path in folder.iterdir())
    return {"output": done.stdout.splitlines(), "end": done.returncode, "files": files}, done.stderr


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_a_program_behaves_as_it_does_alone(program, model_folder, tmp_path, request):
    profiles = CPU_PROFILES if request.config.getoption("--every-profile") else QUICK_PROFILES
    launchers = {name: ["run", f"+profile={name}"] for name in profiles}
    launchers["record"] = ["record", f"output={tmp_path / 'seen'}"]
    if program.suffix == ".c":
        program = Path(compile_program(program, tmp_path))
    alone, said = behaviour(program, model_folder, tmp_path / "alone")
    assert alone["output"], f"The program showed nothing to compare:\n{said}"
    for name, launcher in launchers.items():
        found, said = behaviour(program, model_folder, tmp_path / name, *launcher)
        assert found == alone, f"Under {name}:\n{said[-2000:]}"
