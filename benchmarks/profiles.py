"""The shipped profiles against the official API with no options, each sample in a fresh process.

Names of benchmarks as arguments run only those.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil

from benchmarks import models
from benchmarks.method import Figures, interleaved, report, run_chosen
from benchmarks.work import OFFICIAL


def start(job: str, side: str, model: str, **arguments: float) -> subprocess.Popen:
    words = [sys.executable, "-m", "benchmarks.work", job, side, model, json.dumps(arguments)]
    return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def sample(job: str, side: str, model: str, **arguments: float) -> Figures:
    return json.loads(start(job, side, model, **arguments).communicate()[0])


def sides(job: str, model: str, *names: str, rounds: int = 12, **arguments: float) -> list:
    """The official API's samples, and then each profile's."""
    found = interleaved(lambda s: sample(job, s, model, **arguments), [OFFICIAL, *names], rounds)
    return list(found.values())


def fast_start(scratch: Path) -> None:
    for name, model, target in (("MiniLM", models.minilm(), 2.5), ("Piper", models.piper(), 7)):
        stock, ours = sides("creation", model, "fast_start", rounds=20)
        report(f"fast_start, warm creation, {name}: stock / it", "ms", stock, ours, target)


def many_workers(scratch: Path) -> None:
    model = models.minilm()

    def four(side: str) -> Figures:
        workers, totals = [start("held", side, model) for _ in range(4)], []
        for _before_and_after in range(2):
            for worker in workers:
                worker.stdout.readline()
            totals.append(sum(psutil.Process(w.pid).memory_full_info().pss for w in workers))
            for worker in workers:
                os.write(worker.stdin.fileno(), b"\n")
        for worker in workers:
            worker.communicate()
        return {"MiB": (totals[1] - totals[0]) / 2**20}

    stock, ours = interleaved(four, [OFFICIAL, "many_workers"], rounds=4).values()
    report("many_workers, PSS of 4 processes: stock / it", "MiB", stock, ours, 5)


def many_models(scratch: Path) -> None:
    stock, ours = sides("driven", models.minilm(), "many_models", sessions=4)
    report("many_models, 4 sessions in turn: it / stock", "calls/s", ours, stock, 1.7)
    report("many_models, the median call: stock / it", "ms", stock, ours, 1.7)
    at_a_rate = sides("driven", models.minilm(), "many_models", sessions=4, rate=10, rounds=4)
    report("many_models, 10 requests/s: stock / it", "CPU ms", *at_a_rate, 3)
    one = [sample("driven", "many_models", models.minilm(), seconds=0) for _ in ours]
    report("many_models, threads: 4 sessions / 1", "threads", ours, one, at_most=1)


def paced(scratch: Path) -> None:
    stock, low_cpu, default = sides("driven", models.minilm(), "low_cpu", "default", rate=20)
    report("low_cpu, 20 requests/s: stock / it", "CPU ms", stock, low_cpu, 4)
    report("default, 20 requests/s: stock / it", "CPU ms", stock, default, 3)


def back_to_back(scratch: Path) -> None:
    names = "default", "latency", "low_cpu", "low_memory"
    stock, *others = sides("driven", models.minilm(), *names, rounds=30, seconds=0.7)
    for name, ours, limit in zip(
        names, others, (1.1, 1.03, float("inf"), float("inf")), strict=True
    ):
        report(f"{name}, back to back: it / stock", "ms", ours, stock, at_most=limit)


def throughput(scratch: Path) -> None:
    stock, ours = sides("driven", models.minilm(), "throughput", concurrency=4)
    report("throughput, 4 callers: it / stock", "calls/s", ours, stock, 1.05)


def low_memory(scratch: Path) -> None:
    stock, ours = sides("large_then_small", models.minilm(), "low_memory", rounds=4)
    report("low_memory, after 16x256: stock / it", "kept MiB", stock, ours, 2)
    report("low_memory, during 16x256: it / stock", "peak MiB", ours, stock, at_most=1)


if __name__ == "__main__":
    run_chosen(fast_start, many_workers, many_models, paced, back_to_back, throughput, low_memory)
