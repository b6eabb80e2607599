"""What `tune -- COMMAND` gains, judged afterwards on the real program. It takes over an hour."""

import json
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median
from typing import NamedTuple

import ortcfg
from benchmarks import clients, models
from benchmarks.method import (
    ORTCFG,
    Figures,
    interleaved,
    program,
    ratio_of,
    report,
    run_chosen,
    whole_run,
)

SEEDS, BUDGET, ROUNDS = 5, 120, 5
ALONE = ""
# The figure of the later measurement, and the metric of the answer that it stands for.
JUDGED_BY = {
    "latency": ("ms", "mean"),
    "cpu": ("CPU s", "total_cpu"),
    "startup": ("whole s", "wall"),
}

_profiles: dict[str, str] = {}  # the first file with each set of settings


class Answer(NamedTuple):
    data: dict
    profile: str  # a file that all equal answers share, or ALONE
    trials: ortcfg.BenchResult


def tune(scratch: Path, command: list[str], *words: str) -> Answer:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    path, samples = folder / "tuned.yaml", folder / "samples.json"
    files = [f"output={path}", f"samples={samples}", "format=json"]
    started = time.monotonic()
    done = subprocess.run(
        [*ORTCFG, "tune", *words, *files, "--", *command], capture_output=True, text=True
    )
    if not done.stdout:
        raise SystemExit(done.stderr)
    data = json.loads(done.stdout)
    print(f"  {' '.join(words)}, {time.monotonic() - started:.0f} s: {data['summary']}", flush=True)
    profile = ALONE
    if data["improved"]:
        profile = _profiles.setdefault(json.dumps(data["settings"], sort_keys=True), str(path))
    return Answer(data, profile, ortcfg.BenchResult.load(samples))


def each_seed(scratch: Path, command: list[str], objective: str, *words: str) -> list[Answer]:
    settings = f"objective={objective}", f"budget={BUDGET}", *words
    return [tune(scratch, command, *settings, f"seed={seed}") for seed in range(SEEDS)]


def measured(command: list[str], answers: list[Answer], *rivals: str) -> dict[str, list[Figures]]:
    sides = list(dict.fromkeys([ALONE, *(answer.profile for answer in answers), *rivals]))
    return interleaved(lambda side: whole_run(command, side), sides, ROUNDS)


def outcome(label: str, passed: list[bool]) -> None:
    verdict = "met" if sum(passed) >= 0.8 * len(passed) else "MISSED"
    print(f"{label}: {sum(passed)} of {len(passed)} seeds  {verdict} >= 4 in 5", flush=True)


def judge(
    label: str,
    objective: str,
    answers: list[Answer],
    samples: dict[str, list[Figures]],
    wanted: float,
) -> None:
    figure, metric = JUDGED_BY[objective]
    for profile, count in Counter(answer.profile for answer in answers if answer.profile).items():
        print(f"  {count} x {dict(ortcfg.load_profile(profile))}")
        report("    alone / tuned", figure, samples[ALONE], samples[profile], at_least=wanted)
    gains = [ratio_of(figure, samples[ALONE], samples[answer.profile]) for answer in answers]
    outcome(f"{label}, {objective}: decided", [answer.data["decided"] for answer in answers])
    outcome(f"{label}, {objective}: {wanted}x", [gain.ratio >= wanted for gain in gains])

    overlaps = []
    for answer, gain in zip(answers, gains, strict=True):
        for stated in answer.data["comparisons"] if answer.profile else ():
            if stated["metric"] == metric:
                low, high = stated["interval"]
                overlaps.append(1 / high <= gain.interval[1] and gain.interval[0] <= 1 / low)
    outcome(f"{label}, {objective}: the stated gain's interval overlaps", overlaps)


def ocr(scratch: Path) -> None:
    command = program("pages", "--requests", 2, "--pause", 0)
    answers = {
        objective: each_seed(scratch, command, objective) for objective in ("latency", "cpu")
    }
    shipped = ["default", "low_cpu", "low_memory"]
    samples = measured(command, [*answers["latency"], *answers["cpu"]], *shipped)
    for objective, own in answers.items():
        judge("rapidocr on three pages", objective, own, samples, 1.2)
        figure, _ = JUDGED_BY[objective]
        best = min(shipped, key=lambda name: median(sample[figure] for sample in samples[name]))
        report(f"    alone / {best}", figure, samples[ALONE], samples[best])
        ratios = [ratio_of(figure, samples[answer.profile], samples[best]).ratio for answer in own]
        outcome(f"    within 5% of {best}, or ahead", [ratio <= 1.05 for ratio in ratios])


def transformers_js(scratch: Path) -> None:
    command = clients.node(scratch, 40)
    answers = each_seed(scratch, command, "cpu")
    samples = measured(command, answers)
    judge("transformers.js", "cpu", answers, samples, 2)
    for profile in {answer.profile for answer in answers}:
        report("    for each request", "CPU ms", samples[ALONE], samples[profile])


def piper(scratch: Path) -> None:
    command = program("speech", models.piper(), "--requests", 0, "--pause", 0)
    answers = each_seed(scratch, command, "startup")
    judge("Piper, one sentence", "startup", answers, measured(command, answers), 2)


def decoder(scratch: Path) -> None:
    command = program("generation", *models.decoder_files(scratch), "--requests", 2, "--pause", 0)
    answers = {
        objective: each_seed(scratch, command, objective, "confirm=replay")
        for objective in ("cpu", "latency")
    }
    samples = measured(command, [*answers["cpu"], *answers["latency"]])
    for objective, own in answers.items():
        errors = [_replay_over_recording(answer.trials) for answer in own]
        print(f"  replay / recording, by kind: {[[round(r, 2) for r in each] for each in errors]}")
        is_true = [
            len(each) > 1 and all(0.75 <= ratio <= 1.25 for ratio in each) for each in errors
        ]
        outcome(f"distilgpt2, {objective}: prompt and steps within 25%", is_true)
        for profile, count in Counter(answer.profile for answer in own if answer.profile).items():
            print(f"  {count} x {dict(ortcfg.load_profile(profile))}")
            for figure in ("prompt ms", "step ms", "CPU ms"):
                report("    alone / tuned", figure, samples[ALONE], samples[profile])
    delays = [
        ratio_of("prompt ms", samples[each.profile], samples[ALONE]) for each in answers["latency"]
    ]
    outcome(
        "distilgpt2, latency: the first token is no later",
        [each.verdict != "worse" for each in delays],
    )


def _replay_over_recording(trials: ortcfg.BenchResult) -> list[float]:
    metrics = trials.profiles[0].metrics
    return [
        metrics[f"latency of {kind['name']}"] / kind["mean_ms"]
        for kind in trials.to_dict()["kinds"]
    ]


def false_wins(scratch: Path) -> None:
    """This program makes a thousand calls of a tiny model, and every change here does nothing."""
    equals = "space.session.logid=[a,b,c,d]", "only=[session.logid]", "budget=15"
    code = (
        "import onnxruntime; from benchmarks import models\n"
        "session, feed = onnxruntime.InferenceSession(models.sigmoid()), models.sigmoid_feed()\n"
        "for _ in range(1000): session.run(None, feed)"
    )
    runs = [tune(scratch, [ORTCFG[0], "-c", code], *equals, f"seed={n}").data for n in range(20)]
    wins, undecided = sum(run["improved"] for run in runs), sum(not run["decided"] for run in runs)
    verdict = "met" if wins <= 1 and undecided < len(runs) else "MISSED"
    print(f"False wins: {wins} in {len(runs)} runs, {undecided} undecided  {verdict} <= 1 in 20")


if __name__ == "__main__":
    run_chosen(piper, transformers_js, ocr, decoder, false_wins)
