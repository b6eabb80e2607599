"""Real programs that call the runtime's C library, unedited. `make clients` builds them."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks import clients
from tests.c_programs import needs_preload
from tests.processes import run

pytestmark = needs_preload

ORTCFG = sys.executable, "-m", "ortcfg"
REQUESTS = 8


def command(name, scratch):
    return clients.magika() if name == "magika" else getattr(clients, name)(scratch, REQUESTS)


def succeed(*words):
    done = run(*words, timeout=300)
    assert done.returncode == 0, done.stderr
    return done


def answer(done):
    printed, _ = json.JSONDecoder().raw_decode(done.stdout)
    if isinstance(printed, dict):
        return printed["outputs"]
    return printed[0]["result"]["value"]["output"]["label"], printed[0]["result"]["value"]["score"]


def assert_same_answer(done, alone):
    assert answer(done) == pytest.approx(answer(alone), abs=1e-5)


@pytest.mark.parametrize(
    "name, settings, states",
    [
        ("cpp", ["+profile=fast_start"], ["built", "hit"]),
        ("cpp", ["+profile=many_workers"], ["built", "hit"]),
        ("node", ["+profile=fast_start"], ["built", "hit"]),
        ("java", ["+profile=fast_start"], ["skipped", "skipped"]),
        ("java", ["+profile=fast_start", "cache.models_from_bytes=true"], ["built", "hit"]),
        ("sherpa", ["+profile=low_cpu"], ["off", "off"]),
        ("magika", ["+profile=fast_start"], ["skipped", "skipped"]),
    ],
    ids=["cpp", "cpp-shared", "node", "java", "java-cached", "sherpa", "magika"],
)
def test_a_program_gives_the_same_answers(name, settings, states, tmp_path):
    words = command(name, tmp_path)
    alone = succeed(*words)
    for number, state in enumerate(states):
        done = succeed(*ORTCFG, "run", *settings, f"log=log{number}", "--", *words)
        assert_same_answer(done, alone)
        assert done.stderr == alone.stderr
        logged = [json.loads(line) for line in Path(f"log{number}").read_text().splitlines()]
        assert {(line["api"], line["cache"]) for line in logged} == {("c", state)}
        assert len(logged) == 1 or name == "magika"  # It opens a session for each CPU.


@pytest.mark.parametrize("name", ["cpp", "node", "java", "sherpa", "magika"])
def test_a_program_is_recorded_and_traced(name, tmp_path):
    words = command(name, tmp_path)
    assert_same_answer(succeed(*ORTCFG, "record", "output=seen", "--", *words), succeed(*words))

    [model] = json.loads(Path("seen/summary.json").read_text())["models"]
    assert (model["api"], model["failed_calls"]) == ("c", 0)
    assert model["calls"] == (1 if name == "magika" else 1 + REQUESTS)
    with np.load(next(Path("seen/inputs").glob("*.npz"))) as kept:
        assert any(array.any() for array in kept.values())

    traced = succeed(*ORTCFG, "trace", "recording=seen", "duration=0.2").stdout
    assert ("MatMul" if name in ("cpp", "node", "java") else "Conv") in traced
