"""An interpreter that has only the runtime and NumPy, as beside an ortcfg from pipx."""

import json
import venv
from pathlib import Path

import numpy
import onnxruntime
import pytest

from tests.processes import command, run
from tests.recordings import program

CODE = """
    import importlib.util
    print(session().run(None, {'x': x})[0].sum().round(2), importlib.util.find_spec("hydra"))
"""


@pytest.fixture
def bare_python(tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    [packages] = tmp_path.glob("bare/lib/*/site-packages")
    for module in (numpy, onnxruntime):
        for folder in Path(module.__file__).parents[1].glob(f"{module.__name__}*"):
            (packages / folder.name).symlink_to(folder)
    return tmp_path / "bare/bin/python"


def check_that_it_is_reached(python):
    _, script = program(CODE)
    alone = run(python, script).stdout
    for _ in range(2):
        done = command("run", "+profile=low_memory", "strict=true", "log=log", "--", python, script)
        assert (done.stdout, done.stderr) == (alone, "") and alone.endswith("None\n")
    states = [json.loads(line)["cache"] for line in Path("log").read_text().splitlines()]
    assert states == ["built", "hit"]
    done = command("record", "+profile=low_cpu", "output=seen", "--", python, script)
    [model] = json.loads(Path("seen/summary.json").read_text())["models"]
    assert (model["calls"], model["profile"], done.stdout) == (1, "low_cpu", alone)


def test_it_gets_the_profile_and_the_cache_and_is_recorded(bare_python, dense):
    check_that_it_is_reached(bare_python)
