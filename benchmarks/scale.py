"""How cost grows at ten times the usual size, and a model past protobuf's limit of 2 GB."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

import ortcfg
from benchmarks import models
from benchmarks.method import Figures, heading, interleaved, report
from benchmarks.profiles import sample, sides

WIDTH = 2048
LAYER_BYTES = WIDTH * WIDTH * 4


def profiles(folder: Path) -> None:
    def check(count: str) -> Figures:
        words = [sys.executable, "-m", "ortcfg", "check", "--config-dir", folder / count]
        with tempfile.TemporaryDirectory() as empty:
            started = time.perf_counter()
            env = os.environ | {"ORTCFG_CACHE_DIR": empty}
            subprocess.run(words, env=env, check=True, stdout=subprocess.DEVNULL)
            return {"s": time.perf_counter() - started}

    for count in (10, 100):
        (folder / f"{count}/profile").mkdir(parents=True)
        for index in range(count):
            text = f"defaults: [default]\nsession.logid: p{index}\n"
            (folder / f"{count}/profile/p{index}.yaml").write_text(text)
    many, few = interleaved(check, ["100", "10"], rounds=5).values()
    report("check, nothing compiled: 100 profiles / 10", "s", many, few)


def sessions() -> None:
    def opening(side: str) -> Figures:
        name, count = side.split()
        return sample("creation", name, models.minilm(), count=int(count))

    found = interleaved(opening, ["many_models 40", "many_models 4", "official 40"], rounds=6)
    ours, few, stock = found.values()
    for figure in ("ms", "MiB", "threads"):
        report("many_models, MiniLM: 40 sessions / 4", figure, ours, few)
        report("40 sessions: stock / many_models", figure, stock, ours)


def chain(path: Path, size: float) -> str:
    """Layers that each multiply by a number near 1, with their weights in one external file."""
    layers, weights = round(size / LAYER_BYTES), []
    with open(path.with_suffix(".bin"), "wb") as file:
        for layer in range(layers):
            weight = TensorProto(name=f"w{layer}", dims=[WIDTH] * 2, data_type=TensorProto.FLOAT)
            weight.data_location = TensorProto.EXTERNAL
            place = {"location": Path(file.name).name, "offset": file.tell(), "length": LAYER_BYTES}
            for key, value in place.items():
                weight.external_data.add(key=key, value=str(value))
            weights.append(weight)
            (np.eye(WIDTH, dtype=np.float32) * (1 + layer * 1e-5)).tofile(file)
    nodes = [helper.make_node("MatMul", [f"t{n}", f"w{n}"], [f"t{n + 1}"]) for n in range(layers)]
    ports = ([helper.make_tensor_value_info(f"t{n}", 1, [1, WIDTH])] for n in (0, layers))
    graph = helper.make_graph(nodes, "chain", *ports, weights)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9), path
    )
    return str(path)


def large_models(folder: Path) -> None:
    warm = []
    for label, size in (("100 MB", 1e8), ("1 GB", 1e9)):
        stock, ours = sides(
            "creation", chain(folder / f"{size:.0f}.onnx", size), "fast_start", rounds=4
        )
        report(f"warm creation, {label}: stock / fast_start", "ms", stock, ours)
        warm.append(ours)
    report("warm creation, fast_start: 1 GB / 100 MB", "ms", warm[1], warm[0])


def past_the_limit(folder: Path) -> None:
    model, feed = chain(folder / "huge.onnx", 2.3e9), {"t0": np.ones((1, WIDTH), np.float32)}
    [expected] = ortcfg.Session(model).run(None, feed)
    for state in ("cold", "warm"):
        started = time.perf_counter()
        with ortcfg.Session(model, "fast_start") as session:
            seconds = time.perf_counter() - started
            np.testing.assert_array_equal(session.run(None, feed)[0], expected)
            assert "ortcfg-cache/models" in Path("/proc/self/maps").read_text()
        print(f"2.3 GB, {state}: opened from the cache in {seconds:.3g} s, with equal outputs")


if __name__ == "__main__":
    heading()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ORTCFG_CACHE_DIR"] = scratch
        profiles(Path(scratch))
        sessions()
        large_models(Path(scratch))
        past_the_limit(Path(scratch))
