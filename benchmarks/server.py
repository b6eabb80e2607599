"""Session in a server: reused outputs, deadlines, and low memory at full speed.

Names of benchmarks as arguments run only those. ROUNDS=2 shows quickly that they all run.
"""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime

import ortcfg
from benchmarks import models
from benchmarks.method import Figures, interleaved, report, run_chosen
from benchmarks.unmodified import ALONE, compare_program
from tests.loops import ENDLESS, counter, steps

# It runs in a process of its own, so that the memory of one side is not counted for the other.
_DETECT = """
import json, statistics, sys, time
import numpy as np, psutil
side, model = sys.argv[1:]
if side == "official":
    from onnxruntime import InferenceSession as open_session
else:
    import ortcfg
    ortcfg.environment(side)
    open_session = lambda model, Session=ortcfg.Session: Session(model, side)
feed = {"x": np.random.default_rng(0).random((1, 3, 736, 1600), np.float32)}
before, times = psutil.Process().memory_info().rss, []
session = open_session(model)
for _ in range(7):
    started = time.perf_counter()
    session.run(None, feed)
    times.append((time.perf_counter() - started) * 1000)
kept = (psutil.Process().memory_info().rss - before) / 2**20
print(json.dumps({"ms": statistics.median(times[2:]), "kept MiB": kept}))
"""


def rounds(usual: int) -> int:
    return int(os.environ.get("ROUNDS", usual))


def one_call(scratch: Path) -> None:
    model, feed, calls = models.sigmoid(), models.sigmoid_feed(), 10_000
    official = onnxruntime.InferenceSession(model, **ortcfg.onnxruntime_kwargs("default"))
    session, out = ortcfg.Session(model, "default"), {"y": np.empty_like(feed["x"])}

    def sample(side: str) -> Figures:
        run = official.run if side == "official" else session.run
        started = time.perf_counter()
        if side == "out=":
            for _ in range(calls):
                run(None, feed, out=out)
        elif side == "timeout=":
            for _ in range(calls):
                run(None, feed, timeout=10)
        else:
            for _ in range(calls):
                run(None, feed)
        return {"us/call": (time.perf_counter() - started) / calls * 1e6}

    targets = {"plain": 2, "out=": 3, "timeout=": 0}
    samples = interleaved(sample, ["official", *targets], rounds(100))
    for side, target in targets.items():
        label = f"sigmoid.onnx: official / {side}"
        report(label, "us/call", samples["official"], samples[side], target)


def deadline(scratch: Path) -> None:
    """The official API has no timeout, so a timer thread sets `terminate` for it."""
    quiet, timeout = {**ortcfg.load_profile("default"), "session.log_severity_level": 4}, 0.05
    session = ortcfg.Session(counter(), quiet)
    official = onnxruntime.InferenceSession(counter(), ortcfg.onnxruntime_options(quiet))

    def run_official() -> None:
        options = onnxruntime.RunOptions()
        threading.Timer(timeout, setattr, [options, "terminate", True]).start()
        official.run(None, steps(ENDLESS), options)

    def sample(side: str) -> Figures:
        due = time.perf_counter() + timeout
        try:
            if side == "official":
                run_official()
            else:
                session.run(None, steps(ENDLESS), timeout=timeout)
        except (TimeoutError, onnxruntime.capi.onnxruntime_pybind11_state.Fail):
            late, cpu_at_return = time.perf_counter() - due, time.process_time()
        time.sleep(0.1)
        # A thread that is still busy after the call has returned keeps the CPU from being idle.
        return {"ms": (late + time.process_time() - cpu_at_return) * 1000}

    theirs, ours = interleaved(sample, ["official", "ortcfg"], rounds(50)).values()
    report("from a deadline to an idle CPU: ortcfg / official", "ms", ours, theirs)
    times = [figures["ms"] for figures in ours]
    outcome = "met" if median(times) < 10 else "MISSED"
    print(f"    median {median(times):.2f} ms, worst {max(times):.2f} ms  {outcome} < 10 ms")


def detector(scratch: Path) -> None:
    from benchmarks.programs.ocr import MODELS

    model = next(MODELS.glob("*_det_*.onnx"))

    def sample(side: str) -> Figures:
        return json.loads(subprocess.check_output([sys.executable, "-c", _DETECT, side, model]))

    theirs, ours = interleaved(sample, ["official", "low_memory"], rounds(10)).values()
    report("detector at 736x1600: official / low_memory", "kept MiB", theirs, ours, 3)
    report("detector at 736x1600: low_memory / official", "ms", ours, theirs, at_most=1.1)


def unmodified(scratch: Path) -> None:
    alone, ours = compare_program("ocr", scratch, "low_memory", rounds(10))
    report(f"rapidocr, latency: {ALONE} / run low_memory", "ms", alone, ours, 1.2)
    report(f"rapidocr, memory: run low_memory / {ALONE}", "peak MiB", ours, alone, at_most=1)


if __name__ == "__main__":
    run_chosen(one_call, deadline, detector, unmodified)
