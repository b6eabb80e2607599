"""Shuffled, interleaved rounds, and a line of the table for each ratio."""

import compileall
import math
import os
import random
import sys
import tempfile
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from statistics import median

from ortcfg.backends.capi.library import runtime
from ortcfg.machine.cpus import this_cpu
from ortcfg.measure.statistics import estimate

Figures = dict[str, float]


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
    logs = [math.log(a / b) for a, b in zip(tops, bottoms, strict=True)]
    ratio, (low, high), _ = estimate(logs, "p50", confidence=0.95)
    target = f">= {at_least:.3g}" if at_least else f"<= {at_most}" if at_most < math.inf else ""
    outcome = "met" if at_least <= ratio <= at_most else "MISSED"
    print(
        f"{label:<52} {median(tops):>9.4g} / {median(bottoms):<9.4g} {figure:<9}"
        f"{ratio:5.2f}x [{low:.2f}, {high:.2f}]  {target and f'{outcome} {target}'}",
        flush=True,
    )
