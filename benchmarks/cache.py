"""The cache where it is hardest pressed, against loading the same model without it.

Names of benchmarks as arguments run only those. The read-only copy needs root.
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import ortcfg
from benchmarks import models
from benchmarks.method import Figures, interleaved, report, run_chosen

_AS_ANOTHER_USER = """
import os, sys, time, ortcfg
from benchmarks.models import sigmoid
model, profile = sys.argv[1], ortcfg.load_profile(sys.argv[2])
# The interpreter may lie where only root can read, so all that a load needs is imported first.
for name in ("default", "fast_start"):
    ortcfg.Session(sigmoid(), ortcfg.load_profile(name))
os.environ["ORTCFG_CACHE_DIR"] = sys.argv[3]
import ortcfg.plan.preparing.planning
os.setuid(65534)
started = time.perf_counter()
session = ortcfg.Session(model, profile)
print((time.perf_counter() - started) * 1000, ortcfg.describe(session)["cache"])
"""


def read_only_copy(scratch: Path) -> None:
    """As in a container image: filled by root, copied, and read by a user who cannot write."""
    if os.geteuid() != 0:
        print("a read-only copy: not run, because it needs root")
        return
    scratch.chmod(0o755)
    model = shutil.copyfile(models.minilm(), scratch / "model.onnx")
    ortcfg.Session(model, {"cache": {"enabled": True, "dir": scratch / "build"}})
    image = shutil.copytree(scratch / "build", scratch / "image")
    for top_folder in (image, image / "ortcfg-cache"):
        top_folder.chmod(0o755)

    def sample(side: str) -> Figures:
        words = [sys.executable, "-c", _AS_ANOTHER_USER, model, side, image]
        milliseconds, state = subprocess.check_output(words, text=True).split()
        if state != {"default": "off", "fast_start": "hit"}[side]:
            raise RuntimeError(f"Under {side}, the cache was {state}.")
        return {"ms": float(milliseconds)}

    plain, cached = interleaved(sample, ["default", "fast_start"], rounds=15).values()
    report("MiniLM, a read-only copy: uncached / cached", "ms", plain, cached, 2)


def _in_many_files(path: Path, count: int) -> str:
    weights = [numpy_helper.from_array(np.full(300, n, "f"), f"w{n}") for n in range(count)]
    ports = ([helper.make_tensor_value_info(name, 1, [300])] for name in "xy")
    total = helper.make_node("Sum", ["x", *(weight.name for weight in weights)], ["y"])
    graph = helper.make_graph([total], "sum", *ports, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    path.parent.mkdir()
    onnx.save(model, path, save_as_external_data=True, all_tensors_to_one_file=False)
    return str(path)


def hard_models(scratch: Path) -> None:
    cases = {
        "2,100 weight files": (_in_many_files(scratch / "many/model.onnx", 2100), 1),
        "one that cannot be cached": (
            Path(onnx.__path__[0], "backend/test/data/light/light_squeezenet.onnx"),
            5,
        ),
        "sigmoid.onnx": (models.sigmoid(), 50),
    }
    for label, (model, loads) in cases.items():

        def sample(side: str, model: object = model, loads: int = loads) -> Figures:
            times = []
            for _ in range(loads):
                started = time.perf_counter()
                ortcfg.Session(model, side).close()
                times.append((time.perf_counter() - started) * 1000)
            return {"ms": statistics.median(times)}

        cached, plain = interleaved(sample, ["fast_start", "default"], rounds=10).values()
        report(f"{label}: cached / uncached", "ms", cached, plain, at_most=1.2)


def many_entries(scratch: Path) -> None:
    """Each side has a cache of its own."""
    header = '<ir_version: 9, opset_import: ["": 17]> g (float[n] x) => (float[n] y)'
    for number in range(700):
        text = f"{header} <float c = {{{number}}}> {{ y = Add(x, c) }}"
        onnx.save(onnx.parser.parse_model(text), scratch / f"{number}.onnx")

    def sample(side: str) -> Figures:
        profile = ortcfg.Profile({"cache": {"enabled": True, "dir": scratch / side}})
        started = time.process_time()
        for number in range(int(side)):
            ortcfg.Session(scratch / f"{number}.onnx", profile).close()
        return {"CPU ms": (time.process_time() - started) * 1000 / int(side)}

    many, few = interleaved(sample, ["700", "70"], rounds=5).values()
    report("a warm load: 700 models in the cache / 70", "CPU ms", many, few, at_most=1.5)


if __name__ == "__main__":
    run_chosen(read_only_copy, hard_models, many_entries)
