"""What recording costs a program, in time and in memory."""

import json
import sys
from pathlib import Path

from benchmarks.method import ORTCFG, Figures, interleaved, output_of, report, run_chosen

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


def cost(scratch: Path) -> None:
    command = [sys.executable, "-c", _MINILM_CALLS]
    recorder = [*ORTCFG, "record", f"output={scratch}/seen", "overwrite=true", "--"]

    def sample(side: str) -> Figures:
        return json.loads(output_of(*(recorder if side == "recorded" else []), *command))

    recorded, plain = interleaved(sample, ["recorded", "plain"], 10).values()
    report("MiniLM 1x32, recorded / not", "ms", recorded, plain, at_most=1.05)


def memory(scratch: Path) -> None:
    seen, peaks = scratch / "seen", []
    for calls in (100_000, 1_000_000):
        words = ["record", f"output={seen}", "overwrite=true", f"max_size={MAX_SIZE}"]
        command = [sys.executable, "-c", _MANY_CALLS, calls]
        lines = output_of(sys.executable, "-c", _WITH_OWN_PEAK, *words, "--", *command)
        of_program, of_record = map(json.loads, lines.splitlines())
        peaks.append((of_program["peak MiB"], of_record))
        size = sum(path.stat().st_size for path in seen.rglob("*") if path.is_file())
        [model] = json.loads((seen / "summary.json").read_text())["models"]
        print(
            f"{model['calls']:>9,} calls: peak {peaks[-1][0]:.1f} MiB in the program and "
            f"{of_record:.1f} MiB in record; {size / 2**20:.1f} MiB on disk  "
            f"{'met' if size <= MAX_SIZE else 'MISSED'} <= {MAX_SIZE / 2**20:g}"
        )
    growth = max(many / few for few, many in zip(*peaks, strict=True))
    outcome = "met" if growth <= 1.05 else "MISSED"
    print(f"Peak memory for ten times the calls: {growth:.2f}x  {outcome} <= 1.05")


if __name__ == "__main__":
    run_chosen(cost, memory)
