"""Whether `bench fail_on=` tells a real loss from noise, on a recording of an unchanged program."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx

from benchmarks.method import ORTCFG, output_of, run_chosen

WIDTH, LAYERS = 384, 20
_PROGRAM = f"""
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
for _ in range(100): session.run(None, {{"x": numpy.ones((64, {WIDTH}), "f")}})
"""


def save_chain(path: Path, layers: int) -> None:
    """Each layer costs the same and changes nothing, so more layers are a known loss."""
    nodes = " ".join(f"t{n + 1} = MatMul(t{n}, w)" for n in range(layers))
    model = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["": 17]>
        chain (float[n, {WIDTH}] x) => (float[n, {WIDTH}] y)
        {{ t0 = Identity(x) {nodes} y = Identity(t{layers}) }}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(WIDTH, dtype="f"), "w"))
    onnx.save(model, path)


def failures(scratch: Path, profile: str, runs: int) -> tuple[int, float]:
    """How many runs of the gate fail, and the seconds of the longest."""
    words = f"recording={scratch}/seen", f"profiles=[default,{profile}]", "fail_on=[mean,cpu]"
    failed, longest = 0, 0.0
    for seed in range(runs):
        started = time.monotonic()
        done = subprocess.run([*ORTCFG, "bench", *words, f"seed={seed}"], capture_output=True)
        if done.returncode and b"fail_on:" not in done.stderr:
            raise SystemExit(done.stderr.decode())
        failed, longest = failed + bool(done.returncode), max(longest, time.monotonic() - started)
    return failed, longest


def gate(scratch: Path) -> None:
    save_chain(scratch / "model.onnx", LAYERS)
    save_chain(scratch / "slower.onnx", round(1.3 * LAYERS))
    rule = "models.m: {match: model.onnx, replace: slower.onnx}"
    (scratch / "slower.yaml").write_text(f"defaults: [default]\n{rule}\n")
    command = sys.executable, "-c", _PROGRAM, scratch / "model.onnx"
    output_of(*ORTCFG, "record", f"output={scratch}/seen", "--", *command)

    for label, profile, runs, wanted in (
        ("Unchanged", "default", 20, range(2)),
        ("1.3x the work", f"{scratch}/slower.yaml", 10, range(9, 11)),
    ):
        failed, longest = failures(scratch, profile, runs)
        verdict = "met" if failed in wanted and longest <= 60 else "MISSED"
        print(
            f"{label}: {failed} of {runs} fail, the longest in {longest:.0f} s  {verdict}",
            flush=True,
        )


if __name__ == "__main__":
    run_chosen(gate)
