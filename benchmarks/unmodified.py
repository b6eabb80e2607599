"""Unedited programs under `ortcfg run`, against the same programs alone, with a warm cache.

Names of benchmarks as arguments run only those.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from benchmarks import models, programs
from benchmarks.method import Figures, interleaved, report, run_chosen
from benchmarks.serving import gunicorn

ALONE = "alone"
ORTCFG = str(Path(__file__).resolve().parents[1] / "build/installed/bin/ortcfg")  # make installed

# For each program: the library, and the least gains in CPU time and in start.
_TARGETS = {
    "embedding": ("fastembed", 5, 0),
    "speech": ("piper", 0, 0),
    "file_types": ("magika", 2, 0),
    "ocr": ("rapidocr", 0, 0),
    "voice_activity": ("faster-whisper's VAD", 0, 1 / 1.1),
}


def launcher(side: str) -> list[str]:
    return [] if side == ALONE else [ORTCFG, "run", f"+profile={side}", "--"]


def compare_program(name: str, scratch: Path, profile: str, rounds: int) -> list[list[Figures]]:
    """The samples of the program alone, and those under the profile."""
    files, requests = models.files_for(name, scratch), 3 if name == "ocr" else 15
    words = [sys.executable, "-m", "benchmarks.programs", name, *files, f"--requests={requests}"]

    def sample(side: str) -> Figures:
        # The clock is the same in every process, so the start counts the launcher and all imports.
        started = time.perf_counter()
        figures = json.loads(subprocess.check_output([*launcher(side), *words]))
        return figures | {"start ms": (figures["first answer"] - started) * 1000}

    return list(interleaved(sample, [ALONE, profile], rounds).values())


def libraries(scratch: Path) -> None:
    for name in programs.NAMES:
        library, cpu_gain, start_gain = _TARGETS[name]
        alone, ours = compare_program(
            name, scratch, "fast_start", rounds=5 if name == "ocr" else 10
        )
        report(
            f"{library}, per request: alone / fast_start",
            "CPU ms",
            alone,
            ours,
            cpu_gain or 1 / 1.1,
        )
        report(f"{library}, start: alone / fast_start", "start ms", alone, ours, start_gain)
        report(f"{library}, latency: fast_start / alone", "ms", ours, alone, at_most=1.1)


def workers(scratch: Path) -> None:
    env = os.environ | {"MODEL": models.minilm_folder(scratch / "minilm"), "WEB_CONCURRENCY": "4"}

    def sample(side: str) -> Figures:
        words = ["--log-level", "error", "benchmarks.programs.service:app"]
        with gunicorn(launcher(side), words, env) as service:
            service.ask_each_worker(4)
            tree: list[psutil.Process] = [service.process, *service.process.children()]
            return {"MiB": sum(process.memory_full_info().pss for process in tree) / 2**20}

    alone, ours = interleaved(sample, [ALONE, "many_workers"], rounds=4).values()
    report("gunicorn, 4 workers, PSS: alone / many_workers", "MiB", alone, ours, 2)


def one_call(scratch: Path) -> None:
    import onnxruntime

    import ortcfg

    model, feed = models.sigmoid(), models.sigmoid_feed()
    options = ortcfg.onnxruntime_options("default")
    sessions = {ALONE: onnxruntime.InferenceSession(model, options)}

    def sample(side: str) -> Figures:
        run, started = sessions[side].run, time.perf_counter()
        for _ in range(5000):
            run(None, feed)
        return {"us/call": (time.perf_counter() - started) / 5000 * 1e6}

    with ortcfg.patch("default"):
        sessions["patched"] = onnxruntime.InferenceSession(model)
        alone, patched = interleaved(sample, list(sessions), rounds=100).values()
    report("one call of sigmoid.onnx: patched / alone", "us/call", patched, alone, at_most=1.02)


if __name__ == "__main__":
    run_chosen(libraries, workers, one_call)
