"""Shuffled, interleaved rounds, and a line of the table for each ratio."""

import compileall
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from statistics import median

from ortcfg.backends.capi.library import runtime
from ortcfg.machine.cpus import this_cpu
from ortcfg.results.statistics import Estimate, estimate

Figures = dict[str, float]

ORTCFG = [sys.executable, "-m", "ortcfg"]


def output_of(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout


def program(name: str, *words: object) -> list[str]:
    """The command of a module of `benchmarks.programs`."""
    return [sys.executable, "-m", "benchmarks.programs", name, *map(str, words)]


def whole_run(command: Sequence[str], profile: str | None) -> Figures:
    """The figures that a program prints, with the time and the CPU time of the whole command."""
    launcher = [*ORTCFG, "run", f"+profile={profile}", "--"] if profile else []
    before, started = os.times(), time.perf_counter()
    figures = json.loads(output_of(*launcher, *command))
    after, seconds = os.times(), time.perf_counter() - started
    cpu = sum(after[2:4]) - sum(before[2:4])
    return figures | {"whole s": seconds, "CPU s": cpu}


def ratio_of(figure: str, top: list[Figures], bottom: list[Figures]) -> Estimate:
    """Paired by round, with a 95% interval."""
    logs = [math.log(a[figure] / b[figure]) for a, b in zip(top, bottom, strict=True)]
    return estimate(logs, "p50", confidence=0.95)


def heading() -> None:
    print(f"{this_cpu()}; ONNX Runtime {runtime().version}; medians; ratios with 95% intervals\n")


def run_chosen(*benchmarks: Callable[[Path], None]) -> None:
    """Run those that the command line names, or all. Each is given a scratch folder."""
    heading()
    # pip compiles the official package, and does not do so for an editable install.
    for package in ("ortcfg", "ortcfg.conf", "benchmarks"):
        compileall.compile_dir(import_module(package).__path__[0], quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ORTCFG_CACHE_DIR"] = f"{scratch}/cache"
        for benchmark in benchmarks:
            if benchmark.__name__ in sys.argv or len(sys.argv) == 1:
                benchmark(Path(scratch))


def interleaved(
    sample: Callable[[str], Figures], sides: Sequence[str], rounds: int
) -> dict[str, list[Figures]]:
    """The first round only warms the caches, and is dropped."""
    samples: dict[str, list[Figures]] = {side: [] for side in sides}
    shuffling = random.Random(0)
    for _ in range(rounds + 1):
        for side in shuffling.sample(sides, len(sides)):
            samples[side].append(sample(side))
    return {side: figures[1:] for side, figures in samples.items()}


def report(
    label: str,
    figure: str,
    top: list[Figures],
    bottom: list[Figures],
    at_least: float = 0,
    at_most: float = math.inf,
) -> None:
    """Print top / bottom, paired by round, against its target."""
    tops, bottoms = ([sample[figure] for sample in side] for side in (top, bottom))
    ratio, (low, high), _ = ratio_of(figure, top, bottom)
    target = f">= {at_least:.3g}" if at_least else f"<= {at_most}" if at_most < math.inf else ""
    outcome = "met" if at_least <= ratio <= at_most else "MISSED"
    print(
        f"{label:<52} {median(tops):>9.4g} / {median(bottoms):<9.4g} {figure:<9}"
        f"{ratio:5.2f}x [{low:.2f}, {high:.2f}]  {target and f'{outcome} {target}'}",
        flush=True,
    )
