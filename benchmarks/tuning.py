"""Whether bench and tune tell gains from noise, on MiniLM 1x32. All of it takes over an hour.

Usage: python -m benchmarks.tuning [RUNS [NAME ...]]
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import fmean

import ortcfg
from benchmarks import models
from benchmarks.method import heading, interleaved
from benchmarks.profiles import sample
from benchmarks.work import OFFICIAL

BUDGET = 60
# For each objective: the workload, the gain wanted, and the job that measures it independently.
GAINS = {
    "cpu": ({"rate": 20}, 3, "driven", "CPU ms"),
    "latency": ({"sessions": 4}, 1.7, "driven", "ms"),
    "startup": ({}, 2, "first_output", "ms"),
    "plain latency": ({}, 1, "driven", "ms"),
}

_BURSTS = """
import random, time
while True:
    end = time.monotonic() + random.expovariate(1)
    while time.monotonic() < end: pass
    time.sleep(random.expovariate(1))
"""


@contextmanager
def competing_load() -> Iterator[None]:
    """A process that takes a core for a second or so, half of the time."""
    with subprocess.Popen([sys.executable, "-c", _BURSTS]) as process:
        try:
            yield
        finally:
            process.kill()


def false_verdicts(runs: int) -> None:
    verdicts = []
    with competing_load():
        for seed in range(2 * runs):
            result = ortcfg.bench(models.minilm(), ["fast_start"] * 2, seed=seed, duration=0.2)
            verdicts += [c.verdict for c in result.comparisons if c.metric == "p50"]
    false = len(verdicts) - verdicts.count("inconclusive")
    print(f"bench of two equal profiles, under load: {false} verdict(s) in {len(verdicts)} runs")


def false_gains(runs: int) -> None:
    equals = {"space": {"session.logid": list("abcdef")}, "only": ["session.logid"]}
    with competing_load():
        gains = sum(
            ortcfg.tune(models.minilm(), "fast_start", budget=25, seed=seed, **equals).improved
            for seed in range(runs)
        )
    print(f"tune among equal candidates, under load: {gains} gain(s) in {runs} runs")


def real_gains(name: str, runs: int) -> None:
    workload, wanted, job, figure = GAINS[name]
    objective, winners, reached, longest = name.split()[-1], {}, 0, 0.0
    for seed in range(runs):
        started = time.monotonic()
        result = ortcfg.tune(
            models.minilm(), objective=objective, workload=workload, budget=BUDGET, seed=seed
        )
        longest = max(longest, time.monotonic() - started)
        print(f"  {result.summary}", flush=True)
        winners.setdefault(result.profile, []).append(seed)
    for number, (profile, seeds) in enumerate(winners.items()):
        gain = 1.0
        if profile:
            profile.save(
                f"{os.environ['ORTCFG_CONFIG_DIR']}/profile/w{number}.yaml", overwrite=True
            )
            stock, ours = interleaved(
                lambda side: sample(job, side, models.minilm(), **workload),
                [OFFICIAL, f"w{number}"],
                8,
            ).values()
            gain = math.exp(
                fmean(math.log(a[figure] / b[figure]) for a, b in zip(stock, ours, strict=True))
            )
        reached += len(seeds) * (gain >= wanted)
        print(f"  {len(seeds)} x {dict(profile)}: {gain:.2f}x when measured again")
    print(
        f"{name} {workload}: {wanted}x or more in {reached} of {runs} runs; longest {longest:.1f} s"
    )


def default_bench(runs: int) -> None:
    started = time.monotonic()
    words = [sys.executable, "-m", "ortcfg", "bench", f"model={models.minilm()}"]
    subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
    print(f"bench of two profiles: {time.monotonic() - started:.1f} s")


if __name__ == "__main__":
    heading()
    runs, chosen = int(sys.argv[1]) if sys.argv[1:] else 10, sys.argv[2:]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ORTCFG_CACHE_DIR"] = os.environ["ORTCFG_CONFIG_DIR"] = scratch
        for name in GAINS:
            if name in chosen or not chosen:
                real_gains(name, runs)
        for check in (default_bench, false_verdicts, false_gains):
            if check.__name__ in chosen or not chosen:
                check(runs)
