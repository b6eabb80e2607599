"""Recording a run of a command for our own use, and comparing the calls of two such runs."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ortcfg.machine.cpus import this_cpu
from ortcfg.recording import folder as recording_folder
from ortcfg.recording.environment import Destination, recording_environment
from ortcfg.recording.kinds import nearest_kind
from ortcfg.recording.latencies import Latencies
from ortcfg.recording.layout import Manifest
from ortcfg.recording.reader import Recording
from ortcfg.recording.usage import ModelUse, Usage
from ortcfg.recording.values import element_count
from ortcfg.results.metrics import KIND_PREFIX
from ortcfg.version import __version__

# A program that draws random numbers, such as a voice, never makes quite the same calls.
_MOST_CALLS_OFF, _MOST_SIZE_OFF = 1.25, 1.5


def begin_recording(
    folder: Path,
    command: Sequence[str],
    environ: Mapping[str, str],
    keep_inputs: bool,
    max_size: int,
) -> tuple[Manifest, dict[str, str]]:
    """Make a recording in this new folder. Gives its manifest, and the command's environment."""
    manifest = Manifest(__version__, list(command), this_cpu(), None, [], [], keep_inputs, max_size)
    folder.mkdir(0o700)
    recording_folder.begin(folder, manifest)
    to = Destination(str(folder), time.perf_counter(), keep_inputs, max_size)
    return manifest, recording_environment(to, environ)


def other_calls(rerun: Usage, recorded: Usage) -> str | None:
    """How a rerun's calls differ from the recorded ones, or None if they are much the same."""
    names = {_identity(use): use.name for use in (*rerun.models, *recorded.models)}
    (calls, sizes), (recorded_calls, recorded_sizes) = _totals(rerun), _totals(recorded)
    for model, name in names.items():
        if _times_apart(calls[model], recorded_calls[model]) > _MOST_CALLS_OFF:
            return f"made {calls[model]:,} calls of {name}, not {recorded_calls[model]:,} as before"
        if _times_apart(sizes[model], recorded_sizes[model]) > _MOST_SIZE_OFF:
            return f"gave {name} inputs of other sizes than when it was recorded"
    return None


def call_metrics(recording: Recording, rerun: Usage, recorded: Usage) -> dict[str, float]:
    """The latencies of a rerun's calls, as a whole and by the kinds that were recorded."""
    everything = Latencies()
    for use in rerun.models:
        everything.merge(use.latencies)
    metrics = {"mean": everything.mean * 1000, "p95": (everything.percentile(95) or 0) * 1000}
    if sum(len(use.kinds) for use in recorded.models) < 2:
        return metrics

    originals = {_identity(use): use for use in recorded.models if use.kinds}
    metric_of_key = {}
    for use in rerun.models:
        if original := originals.get(_identity(use)):
            for key, signature in use.signatures.items():
                kind = nearest_kind(original.kinds, signature)
                if recorded.matters(original, kind):
                    metric_of_key[key] = KIND_PREFIX + original.name_of(kind)
    by_metric = {metric: Latencies() for metric in metric_of_key.values()}
    for process in recording.processes:
        metric_of_number = [metric_of_key.get(signature.key) for signature in process.signatures]
        for calls in process.calls():
            for metric, latencies in by_metric.items():
                is_own = np.array([each == metric for each in metric_of_number])[calls["signature"]]
                latencies.add(calls["seconds"][is_own & (calls["failed"] == 0)])
    return metrics | {metric: latencies.mean * 1000 for metric, latencies in by_metric.items()}


def _identity(use: ModelUse) -> tuple[str, int]:
    """Some programs unpack their model into a new folder in each run."""
    return Path(use.setup.path or "").name, use.setup.size


def _totals(usage: Usage) -> tuple[Counter[tuple[str, int]], Counter[tuple[str, int]]]:
    """For each model, its calls and the elements of their inputs."""
    calls: Counter[tuple[str, int]] = Counter()
    sizes: Counter[tuple[str, int]] = Counter()
    for use in usage.models:
        calls[_identity(use)] += use.calls - use.failed_calls
        listed = use.calls_by_signature
        elements = sum(element_count(use.signatures[key].inputs) * n for key, n in listed.items())
        sizes[_identity(use)] += elements * (use.calls - use.failed_calls) // max(listed.total(), 1)
    return calls, sizes


def _times_apart(first: int, second: int) -> float:
    return max(first, second, 1) / max(min(first, second), 0.5) if first != second else 1.0
