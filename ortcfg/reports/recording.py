"""What a recording shows, in words."""

from ortcfg.recording.findings.evidence import MIB
from ortcfg.recording.kinds import label_of, shapes_text
from ortcfg.recording.latencies import Latencies
from ortcfg.recording.layout import SUMMARY
from ortcfg.recording.summary import Summary, profile_data
from ortcfg.recording.usage import ModelUse
from ortcfg.recording.values import element_count
from ortcfg.reports.words import aligned, duration, percent

NO_FINDING = (
    "No finding. record looked for idle or missing threads, slow or repeated loads, wasted memory, "
    "padding, slow operators, a blocked event loop and mistakes in the options. It tried no other "
    "settings: 'ortcfg tune' does."
)
_ROWS_SHOWN = 12


def answer(summary: Summary) -> str:
    """What the program cost and where its time went, in a few sentences."""
    usage, recording = summary.usage, summary.recording
    text = f"The program ran for {recording.seconds:,.1f} s"
    if not usage.models:
        return f"{text}, and was not seen to open a model."
    loading = usage.runtime_share - usage.call_share
    text += (
        f", and {percent(usage.runtime_share)} of that was in ONNX Runtime: "
        f"{percent(usage.call_share)} in calls and {percent(loading)} in loading."
    )
    if recording.cpu_seconds:
        peak = recording.peak_memory
        memory = f", and at most {peak / MIB:,.0f} MiB in a process" if peak else ""
        text += f" It used {recording.cpu_seconds:,.1f} s of CPU{memory}."
    if len(usage.models) > 1 and usage.models[0].calls:
        text += f" The costliest model is {usage.models[0].name}."
    return text


def model_table(summary: Summary) -> tuple[list[str], list[list[str]]]:
    """The heading, a row for each model, and below it one for each kind of call that matters."""

    def figures(calls: int, latencies: Latencies, share: float) -> list[str]:
        times = latencies.percentile(50), latencies.percentile(95), latencies.percentile(100)
        return [f"{calls:,}", *map(duration, times), percent(share)]

    usage, rows = summary.usage, []
    for model in usage.models:
        loads = [model.setup.opened_by, f"{len(model.loads):,}", duration(model.load_seconds)]
        share = usage.share_of(model)
        rows.append([model.name, *loads, *figures(model.calls, model.latencies, share)])
        for kind in model.kinds if len(model.kinds) > 1 else ():
            if usage.matters(model, kind):
                own = figures(kind.latencies.count, kind.latencies, share * model.share_of(kind))
                rows.append([f"  {label_of(kind, model.kinds)}", "", "", "", *own])
    heading = ["model", "opened by", "sessions", "load", "calls", "p50", "p95", "slowest"]
    return [*heading, "of the time"], rows


def profile_lines(summary: Summary) -> list[str]:
    """For each model that had a profile: its rules, its cache state and the keys skipped."""
    lines = []
    for model in summary.usage.models:
        if data := profile_data(model):
            parts = [f"profile {data['profile'] or '(unnamed)'}"]
            if data["rules"] or summary.recording.manifest.rules:
                parts.append(f"rules {', '.join(data['rules']) or '(none)'}")
            if data["replaced_by"]:
                parts.append(f"replaced by {data['replaced_by']}")
            parts.append(f"cache {', '.join(data['cache'])}")
            parts += [f"skipped {key} ({why})" for key, why in data["skipped"].items()]
            lines.append(f"{model.name}: {'; '.join(parts)}")
    return lines


def terminal_lines(summary: Summary) -> list[str]:
    """All that `record` says of a recording."""
    lines = [f"ortcfg: {answer(summary)}"]
    heading, rows = model_table(summary)
    if rows:
        lines += ["", *aligned([heading, *rows[:_ROWS_SHOWN]])]
    if hidden := rows[_ROWS_SHOWN:]:
        lines.append(f"{SUMMARY} lists {len(hidden)} more.")
    if details := [*profile_lines(summary)[:_ROWS_SHOWN], *summary.notes]:
        lines += ["", *details]

    for finding in summary.findings:
        # A further line may be inside a quoted argument, which an indent would change.
        lines += ["", f"{finding.code}: {finding.message}", f"    {finding.remedy}"]
    if summary.all_remedies:
        lines += ["", "All of these settings together:", f"    {summary.all_remedies}"]
    if rows and not summary.findings:
        lines += ["", NO_FINDING]
    return lines


def shapes_seen(model: ModelUse) -> str:
    """This model's smallest and largest inputs."""
    by_size = sorted(model.signatures.values(), key=lambda each: element_count(each.inputs))
    if len(by_size) < 2:
        return "".join(map(shapes_text, by_size))
    return f"{len(by_size):,} shapes, from {shapes_text(by_size[0])} to {shapes_text(by_size[-1])}"
