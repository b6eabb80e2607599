"""What a reader must know beside a measurement's figures."""

import math
from collections.abc import Iterator

from ortcfg.reports.words import counted, duration, percent
from ortcfg.results.comparison import ProfileResult
from ortcfg.results.measurement import COMMAND, RECORDING, Conditions, Measurement


def conditions_line(conditions: Conditions) -> str:
    shapes = ", ".join(f"{name}={size}" for name, size in conditions.shapes.items())
    parts = shapes, workload_text(conditions), f"ONNX Runtime {conditions.runtime}", conditions.cpu
    return "; ".join(part for part in parts if part)


def workload_text(conditions: Conditions) -> str:
    workload = conditions.workload
    if workload is None:
        return f"Whole runs of {conditions.name}"
    callers = counted(workload.concurrency, "caller")
    if conditions.subject == RECORDING:
        where = f" in each of {workload.processes} processes" if workload.processes > 1 else ""
        models = counted(len(conditions.models), "model")
        return f"Replay of {models}, with {callers}{where}, where a request is a call"
    pace = f"{workload.rate:g} requests/s" if workload.rate else "back to back"
    each = f"{callers}, {counted(workload.sessions, 'session')}"
    if workload.processes > 1:
        return f"{workload.processes} processes, each with {each}, {pace}"
    return f"{each}, {pace}"


def notes(measurement: Measurement) -> list[str]:
    conditions = measurement.conditions
    lines = [f"Assumed shapes.{name}={size}." for name, size in conditions.assumed_shapes.items()]
    lines += conditions.input_notes
    for kind in conditions.kinds if len(conditions.kinds) > 1 else ():
        lines.append(
            f"As recorded, {kind.name} had {counted(kind.calls, 'call')} of "
            f"{duration(kind.mean_ms / 1000)}, the slowest {duration(kind.max_ms / 1000)}, and "
            f"{percent(kind.share)} of the time in calls."
        )
    for profile in measurement.profiles:
        lines += _notes_on(measurement, profile)
    for model, reason in conditions.not_comparable.items():
        lines.append(f"{model} is not comparable: {reason}.")
    if measurement.interrupted:
        lines.append("Interrupted: this is what was measured until then.")
    return lines


def outputs_sentence(measurement: Measurement, profile: ProfileResult) -> str:
    """How far this profile's outputs are from the baseline's."""
    if measurement.conditions.subject == COMMAND:
        return f"Under {profile.name}, the command's standard output is not the baseline's."
    side = "OUTSIDE" if measurement.has_other_outputs(profile) else "within"
    return (
        f"{profile.name}'s outputs differ from the baseline's by {profile.output_difference:.2g}, "
        f"{side} the tolerance of {measurement.conditions.tolerance:g}"
        f"{similarity(profile.lowest_cosine, profile.equal_argmaxes)}."
    )


def similarity(lowest_cosine: float | None, equal_argmaxes: float | None) -> str:
    """A remark in brackets, or nothing. Both are rounded down, so neither flatters."""
    parts = []
    if lowest_cosine is not None:
        parts.append(f"lowest cosine similarity {math.floor(lowest_cosine * 1e4 + 0.01) / 1e4:g}")
    if equal_argmaxes is not None:
        parts.append(f"{math.floor(equal_argmaxes * 1e3 + 1e-9) / 10:g}% of argmaxes equal")
    return f" ({', '.join(parts)})" if parts else ""


def _notes_on(measurement: Measurement, profile: ProfileResult) -> Iterator[str]:
    if profile.failure:
        yield f"{profile.name} failed: {profile.failure}"
    elif not profile.samples:
        yield f"{profile.name} was not measured in the time given."
    if profile.output_difference:
        yield outputs_sentence(measurement, profile)
    workload = measurement.conditions.workload
    processes = workload.processes if workload else 1
    workers = profile.settings.get("env.workers", processes)
    if processes > 1 and workers != processes:
        yield (
            f"{profile.name} shares the cores among {workers} workers, but {processes} "
            f"processes ran. Add env.workers={processes} to match them."
        )
