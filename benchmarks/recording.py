"""What recording costs, and what tuning on a recording gains. All of it takes about an hour.

Each gain is tuned from a recording, and then measured again on the real program.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean, median

import ortcfg
from benchmarks import models
from benchmarks.method import Figures, heading, interleaved, report

PLAIN = "plain"
ORTCFG = [sys.executable, "-m", "ortcfg"]
CPU_PROFILES = ["default", "low_cpu", "fast_start", "latency", "low_memory", "many_models"]
STREAM = ["--requests", "96", "--pause", "0.032"]
MAX_SIZE = 16 * 2**20  # A million calls do not fit, so this also shows that it is kept.

_MINILM_CALLS = """
import json, time, onnxruntime
from benchmarks import models
session, feed = onnxruntime.InferenceSession(models.minilm()), models.tokens()
for _ in range(20): session.run(None, feed)
started = time.perf_counter()
for _ in range(300): session.run(None, feed)
print(json.dumps({"ms": (time.perf_counter() - started) / 0.3}))
"""
_MANY_CALLS = """
import json, sys, onnxruntime
from benchmarks import models
session, feed = onnxruntime.InferenceSession(models.sigmoid()), models.sigmoid_feed()
for _ in range(int(sys.argv[1])): session.run(None, feed)
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps({"peak MiB": int(peak.split()[1]) / 1024}))
"""
# It runs the command line in its own process, and then adds the peak of that.
_WITH_OWN_PEAK = """
import sys
from ortcfg.cli.main import main
main(sys.argv[1:])
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(int(peak.split()[1]) / 1024)
"""


def output_of(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout


def program(name: str, *words: str) -> list[str]:
    return [sys.executable, "-m", "benchmarks.programs", name, *words]


def record(folder: Path, command: list[str]) -> Figures:
    return json.loads(
        output_of(*ORTCFG, "record", f"output={folder}", "overwrite=true", "--", *command)
    )


def gain(slower: list[Figures], faster: list[Figures], figure: str) -> float:
    pairs = zip(slower, faster, strict=True)
    return math.exp(fmean(math.log(a[figure] / b[figure]) for a, b in pairs))


class Rows:
    """A method for each row of the table."""

    def __init__(self, scratch: Path, seeds: int, budget: float, rounds: int) -> None:
        self.scratch, self.seeds, self.budget, self.rounds = scratch, seeds, budget, rounds
        self.seen = scratch / "seen"

    def ocr(self) -> None:
        command = program("pages", "--requests", "6", "--pause", "0")
        self._gains("rapidocr on three pages", command, "latency", "ms", 1.2)

    def streaming(self) -> None:
        self._gains("Silero VAD, streaming", program("streaming", *STREAM), "cpu", "CPU ms", 10)

    def assistant(self) -> None:
        command = program("assistant", models.minilm_folder(self.scratch / "minilm"), *STREAM)
        self._gains("A VAD and an embedder", command, "cpu", "CPU ms", 3, CPU_PROFILES)

    def false_wins(self) -> None:
        """faster-whisper's VAD asks for one thread itself, and every change here does nothing."""
        record(self.seen, program("voice_activity", "--pause", "0.01"))
        equals = {"space": {"session.logid": list("abcdef")}, "only": ["session.logid"]}
        runs = 4 * self.seeds
        results = [
            ortcfg.tune(recording=self.seen, budget=self.budget / 3, seed=seed, **equals)
            for seed in range(runs)
        ]
        wins, undecided = sum(r.improved for r in results), sum(not r.decided for r in results)
        outcome = "met" if undecided < runs and wins <= (runs - undecided) / 20 else "MISSED"
        print(f"False wins: {wins} in {runs} runs, {undecided} undecided  {outcome} <= 1 in 20")

    def cost(self) -> None:
        command = [sys.executable, "-c", _MINILM_CALLS]

        def sample(side: str) -> Figures:
            return json.loads(output_of(*command)) if side == PLAIN else record(self.seen, command)

        recorded, plain = interleaved(sample, ["recorded", PLAIN], 3 * self.rounds).values()
        report("MiniLM 1x32, recorded / not", "ms", recorded, plain, at_most=1.05)

    def memory(self) -> None:
        peaks = []
        for calls in (100_000, 1_000_000):
            words = ["record", f"output={self.seen}", "overwrite=true", f"max_size={MAX_SIZE}"]
            command = [sys.executable, "-c", _MANY_CALLS, calls]
            lines = output_of(sys.executable, "-c", _WITH_OWN_PEAK, *words, "--", *command)
            of_program, of_record = map(json.loads, lines.splitlines())
            peaks.append((of_program["peak MiB"], of_record))
            size = sum(path.stat().st_size for path in self.seen.rglob("*") if path.is_file())
            [model] = json.loads((self.seen / "summary.json").read_text())["models"]
            print(
                f"{model['calls']:>9,} calls: peak {peaks[-1][0]:.1f} MiB in the program and "
                f"{of_record:.1f} MiB in record; {size / 2**20:.1f} MiB on disk  "
                f"{'met' if size <= MAX_SIZE else 'MISSED'} <= {MAX_SIZE / 2**20:g}"
            )
        growth = max(many / few for few, many in zip(*peaks, strict=True))
        outcome = "met" if growth <= 1.05 else "MISSED"
        print(f"Peak memory for ten times the calls: {growth:.2f}x  {outcome} <= 1.05")

    def _gains(
        self,
        label: str,
        command: list[str],
        objective: str,
        figure: str,
        wanted: float,
        rivals: list[str] | None = None,
    ) -> None:
        """Seeds that find the same profile share its second measurement."""
        names: dict[ortcfg.Profile, str] = {}
        winners, longest = [], 0.0
        for seed in range(self.seeds):
            record(self.seen, command)
            started = time.monotonic()
            result = ortcfg.tune(
                recording=self.seen, objective=objective, budget=self.budget, seed=seed
            )
            longest = max(longest, time.monotonic() - started)
            print(f"  {result.summary}", flush=True)
            if result.improved:
                winners.append(names.setdefault(result.profile, f"tuned{len(names)}"))
                result.profile.save(self.scratch / f"profile/{winners[-1]}.yaml", overwrite=True)

        def sample(side: str) -> Figures:
            launcher = [*ORTCFG, "run", "--config-dir", self.scratch, f"+profile={side}", "--"]
            return json.loads(output_of(*([] if side == PLAIN else launcher), *command))

        samples = interleaved(sample, [PLAIN, *names.values(), *(rivals or ())], self.rounds)
        best = min(rivals or [PLAIN], key=lambda side: median(s[figure] for s in samples[side]))
        reached = 0
        for profile, name in names.items():
            print(f"  {winners.count(name)} x {dict(profile)}")
            report("    as it is / tuned", figure, samples[PLAIN], samples[name], at_least=wanted)
            if rivals:
                # Two equal profiles differ by a few percent from one measurement to the next.
                report(f"    tuned / {best}", figure, samples[name], samples[best], at_most=1.05)
            is_no_worse = gain(samples[name], samples[best], figure) <= 1.05
            if is_no_worse and gain(samples[PLAIN], samples[name], figure) >= wanted:
                reached += winners.count(name)
        outcome = "met" if reached >= 0.8 * self.seeds else "MISSED"
        print(
            f"{label}: {wanted}x in {reached} of {self.seeds} seeds, longest {longest:.0f} s  "
            f"{outcome} >= 4 in 5",
            flush=True,
        )


if __name__ == "__main__":
    rows = [name for name in vars(Rows) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(rows)}; unset, all of them")
    parser.add_argument("--seeds", type=int, default=5, help="false_wins takes four times as many")
    parser.add_argument("--budget", type=float, default=120, help="false_wins takes a third of it")
    parser.add_argument("--rounds", type=int, default=5, help="of the real program; 2 or more")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(rows):
        parser.error(f"there is no row {min(unknown)}")
    heading()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ORTCFG_CACHE_DIR"] = f"{scratch}/cache"
        Path(scratch, "profile").mkdir()
        table = Rows(Path(scratch), arguments.seeds, arguments.budget, arguments.rounds)
        for name in arguments.names or rows:
            getattr(table, name)()
