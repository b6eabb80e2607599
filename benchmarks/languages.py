"""Programs that call the runtime's C library, under `ortcfg run` and alone, with a warm cache.

`make clients` builds them. Names of benchmarks as arguments run only those.
"""

import json
import os
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import psutil

from benchmarks import clients
from benchmarks.method import Figures, interleaved, report, run_chosen
from benchmarks.unmodified import ALONE, ORTCFG, launcher

_QUIET = {"stdout": subprocess.DEVNULL, "check": True}


def figures_of(command: list[str]) -> Figures:
    # The clock is the same in every process, so the start counts the launcher too.
    started = time.monotonic()
    figures = json.loads(subprocess.check_output(command))
    return figures | {"start ms": (figures["first answer"] - started) * 1000}


def compare(
    name: str, words: list[str], profile: str, rounds: int, cpu_gain: float, start_gain: float = 0
) -> None:
    sides = interleaved(lambda side: figures_of(launcher(side) + words), [ALONE, profile], rounds)
    alone, ours = sides.values()
    report(f"{name}, per request: alone / {profile}", "CPU ms", alone, ours, cpu_gain)
    report(f"{name}, start: alone / {profile}", "start ms", alone, ours, start_gain)
    report(f"{name}, latency: {profile} / alone", "ms", ours, alone, at_most=1.05)


def milliseconds(command: list[str], env: dict[str, str] | None = None) -> float:
    started = time.perf_counter()
    subprocess.run(command, env=env, **_QUIET)
    return (time.perf_counter() - started) * 1000


def report_added(
    label: str, figure: str, ours: list[Figures], alone: list[Figures], at_most: float
) -> None:
    """Print ours - alone, paired by round, against its target."""
    tops, bottoms = ([sample[figure] for sample in side] for side in (ours, alone))
    added = sorted(a - b for a, b in zip(tops, bottoms, strict=True))
    # These ranks hold the true median in 95% of all runs, whatever the distribution.
    rank = max(0, round(len(added) / 2 - 0.98 * len(added) ** 0.5) - 1)
    outcome = "met" if median(added) <= at_most else "MISSED"
    print(
        f"{label:<52} {median(tops):>9.4g} - {median(bottoms):<9.4g} {figure:<9}"
        f"{median(added):+5.2f}  [{added[rank]:.2f}, {added[-1 - rank]:.2f}]  "
        f"{outcome} <= {at_most}",
        flush=True,
    )


def below_run(profile: str) -> dict[str, str]:
    """The environment that `run` gives its command. With it, a start leaves the launcher out."""
    listed = subprocess.check_output([*launcher(profile), "env", "-0"], text=True)
    return dict(item.split("=", 1) for item in listed.split("\0")[:-1])


def cpp(scratch: Path) -> None:
    compare("C++, MiniLM", clients.cpp(scratch, 15), "fast_start", 10, 1.8, 2)


def node(scratch: Path) -> None:
    compare("transformers.js", clients.node(scratch, 15), "fast_start", 10, 1.5, 1.4)


def java(scratch: Path) -> None:
    # The JVM counts CPU time in steps of 10 ms, and still compiles during the first requests.
    compare("LangChain4j", clients.java(scratch, 40), "fast_start", 5, 1.5)


def sherpa(scratch: Path) -> None:
    compare("sherpa-onnx's VAD", clients.sherpa(scratch, 20), "low_cpu", 8, 10)


def workers(scratch: Path) -> None:
    """A model's memory is what four processes take with it, less what they take with a tiny one."""

    def pss(command: list[str]) -> float:
        with ExitStack() as stack:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            four = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(4)]
            for process in four:
                json.loads(process.stdout.readline())
            return sum(psutil.Process(each.pid).memory_full_info().pss for each in four) / 2**20

    def sample(side: str) -> Figures:
        whole = pss([*launcher(side), *clients.cpp(scratch, 2), "--stay"])
        return {"MiB": whole - pss([*launcher(side), *clients.sigmoid(1), "--stay"])}

    alone, ours = interleaved(sample, [ALONE, "many_workers"], rounds=4).values()
    report("4 in C++, the model's PSS: alone / many_workers", "MiB", alone, ours, 3)


def magika(scratch: Path) -> None:
    def sample(side: str) -> Figures:
        own_cost = milliseconds([*launcher("default"), "true"]) if side == ALONE else 0
        return {"ms": own_cost + milliseconds(launcher(side) + clients.magika())}

    alone, ours = interleaved(sample, [ALONE, "default"], rounds=40).values()
    report("magika: default / (alone + run -- true)", "ms", ours, alone, at_most=1)


def warm_start(scratch: Path) -> None:
    environments = {"below run": below_run("fast_start"), ALONE: dict(os.environ)}
    for name, command, at_most in (
        ("C++ with sigmoid.onnx", clients.sigmoid(1), 3),
        ("true", ["true"], 2),
        ("node -e 0", [clients.tool("node"), "-e", "0"], 2),
    ):

        def sample(side: str, command: list[str] = command) -> Figures:
            return {"ms": milliseconds(command, environments[side])}

        ours, alone = interleaved(sample, list(environments), rounds=100).values()
        report_added(f"{name}, start: below run - alone", "ms", ours, alone, at_most)


def one_call(scratch: Path) -> None:
    record = [ORTCFG, "record", f"output={scratch / 'seen'}", "overwrite=true", "--"]
    # Any other profile changes what the runtime itself does in a call.
    launchers = {ALONE: [], "run": launcher("stock"), "record": record}

    def sample(side: str) -> Figures:
        done = subprocess.run(
            launchers[side] + clients.sigmoid(50_000), capture_output=True, check=True
        )
        return json.loads(done.stdout.splitlines()[0])

    alone, under_run, recorded = interleaved(sample, list(launchers), rounds=20).values()
    report("one call of sigmoid.onnx: run / alone", "us/call", under_run, alone, at_most=1.02)
    report_added("one call of sigmoid.onnx: record - alone", "us/call", recorded, alone, 2)


if __name__ == "__main__":
    run_chosen(cpp, node, java, sherpa, workers, magika, warm_start, one_call)
