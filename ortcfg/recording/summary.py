"""What a recording shows: the data of summary.json, and the same for people."""

from dataclasses import dataclass
from typing import Any

from ortcfg.recording import layout
from ortcfg.recording.contents import sample_files
from ortcfg.recording.findings import Finding, findings_of, run_command
from ortcfg.recording.layout import Signature
from ortcfg.recording.reader import Recording
from ortcfg.recording.usage import ModelUse, Usage, usage_of
from ortcfg.recording.values import can_keep, element_count

_COMMONEST_SHAPES = 5
_INPUTS_SHOWN = 3


@dataclass(frozen=True)
class Summary:
    recording: Recording
    usage: Usage
    findings: list[Finding]

    @classmethod
    def of(cls, recording: Recording) -> "Summary":
        """Add up this recording, and look for what is wrong."""
        usage = usage_of(recording)
        return cls(recording, usage, findings_of(recording, usage))

    @property
    def answer(self) -> str:
        """Where the time went, in a sentence or two."""
        usage, seconds = self.usage, f"{self.recording.seconds:,.1f} s"
        if not usage.models:
            return f"The program ran for {seconds}, and was not seen to open a model."
        loading = usage.runtime_share - usage.call_share
        text = (
            f"The program ran for {seconds}, and {percent(usage.runtime_share)} of that was in "
            f"ONNX Runtime: {percent(usage.call_share)} in calls and {percent(loading)} in loading."
        )
        if len(usage.models) > 1 and usage.models[0].calls:
            text += f" The costliest model is {usage.models[0].name}."
        return text

    @property
    def all_remedies(self) -> str | None:
        """One command for all the findings that settings cure, if they differ in their remedies."""
        remedies = dict.fromkeys(
            finding.overrides for finding in self.findings if finding.overrides
        )
        if len(remedies) < 2:
            return None
        overrides = dict.fromkeys(override for remedy in remedies for override in remedy)
        return run_command(self.recording, list(overrides))

    @property
    def notes(self) -> list[str]:
        """What the recording lacks."""
        recording, notes = self.recording, []
        for process in recording.processes:
            if process.stopped:
                notes.append(
                    f"Process {process.start.pid} was recorded in part: {process.stopped}."
                )
        if unlisted := sum(count for p in recording.processes for count, _ in p.unlisted.values()):
            notes.append(
                f"{unlisted:,} calls were only counted. A larger max_size= lists them too."
            )
        kept = sample_files(recording)
        for model in self.usage.models:
            if failed := model.failed_calls:
                notes.append(f"{failed:,} of the calls of {model.name} failed.")
            if model.setup.sha256 and not (recording.folder / model.setup.stored_file).exists():
                notes.append(f"The model {model.name} was not kept. It needs a larger max_size=.")
            has_inputs = any(signature.inputs for signature in model.signatures.values())
            if recording.manifest.keep_inputs and has_inputs and not kept.keys() & model.signatures:
                notes.append(
                    f"No input of {model.name} was kept: they are too large for max_size=, on a "
                    "device, or not plain arrays, numbers or text."
                )
            elif left_out := _calls_left_out(model):
                notes.append(
                    f"The inputs of {left_out:,} of the calls of {model.name} were left out: they "
                    "are not plain arrays, numbers or text."
                )
        return notes

    def table(self) -> tuple[list[str], list[list[str]]]:
        """The heading and a row for each model, the costliest first."""
        heading = ["model", "opened by", "sessions", "load", "calls", "p50", "p95", "of the time"]
        rows = [
            [
                model.name,
                model.setup.opened_by,
                f"{len(model.loads):,}",
                duration(model.load_seconds),
                f"{model.calls:,}",
                duration(model.latency(50)),
                duration(model.latency(95)),
                percent(self.usage.share_of(model)),
            ]
            for model in self.usage.models
        ]
        return heading, rows

    def profile_lines(self) -> list[str]:
        """For each model that had a profile: its rules, its cache state and the keys skipped."""
        lines = []
        for model in self.usage.models:
            if data := _profile_data(model):
                parts = [f"profile {data['profile'] or '(unnamed)'}"]
                if data["rules"] or self.recording.manifest.rules:
                    parts.append(f"rules {', '.join(data['rules']) or '(none)'}")
                parts.append(f"cache {', '.join(data['cache'])}")
                parts += [f"skipped {key} ({why})" for key, why in data["skipped"].items()]
                lines.append(f"{model.name}: {'; '.join(parts)}")
        return lines

    def to_dict(self) -> dict[str, Any]:
        """The content of summary.json."""
        manifest = self.recording.manifest
        return {
            "format_version": layout.FORMAT_VERSION,
            "command": manifest.command,
            "status": manifest.status,
            "profile": manifest.profile,
            "seconds": self.recording.seconds,
            "processes": len(self.recording.processes),
            "runtime_share": self.usage.runtime_share,
            "models": [self._model_data(model) for model in self.usage.models],
            "findings": [
                {"code": finding.code, "message": finding.message, "remedy": finding.remedy}
                for finding in self.findings
            ],
            "notes": self.notes,
        }

    def _model_data(self, model: ModelUse) -> dict[str, Any]:
        setup, file = model.setup, self.recording.file_of(model.setup)
        p50, p95 = model.latency(50), model.latency(95)
        shapes = [
            {"inputs": {i.name: i.shape for i in model.signatures[key].inputs}, "calls": calls}
            for key, calls in model.calls_by_signature.most_common(_COMMONEST_SHAPES)
        ]
        return {
            "model": setup.path or "(bytes)",
            "sha256": file.sha256 if file else setup.sha256,
            "api": setup.api,
            "runtime": model.sessions[0].process.start.runtime,
            "opened_by": setup.opened_by,
            "sessions": len(model.loads),
            "processes": len({id(session.process) for session in model.sessions}),
            "load_ms": model.load_seconds * 1000,
            "calls": model.calls,
            "failed_calls": model.failed_calls,
            "total_ms": model.seconds * 1000,
            "p50_ms": None if p50 is None else p50 * 1000,
            "p95_ms": None if p95 is None else p95 * 1000,
            "share": self.usage.share_of(model),
            "distinct_shapes": len(model.signatures),
            "shapes": shapes,
            "providers": setup.providers,
            "own_settings": setup.own_settings,
            **_profile_data(model),
        }


def _calls_left_out(model: ModelUse) -> int:
    return sum(
        calls
        for key, calls in model.calls_by_signature.items()
        if not all(map(can_keep, model.signatures[key].inputs))
    )


def _profile_data(model: ModelUse) -> dict[str, Any]:
    reports = [session.setup.described for session in model.sessions if session.setup.described]
    if not reports:
        return {}
    return {
        "profile": reports[0].get("profile"),
        "rules": list(dict.fromkeys(rule for report in reports for rule in report["rules"])),
        "cache": list(dict.fromkeys(report["cache"] for report in reports)),
        "skipped": {key: why for report in reports for key, why in report["skipped"].items()},
    }


def shapes_seen(model: ModelUse) -> str:
    """This model's smallest and largest inputs."""
    by_size = sorted(model.signatures.values(), key=lambda each: element_count(each.inputs))
    if len(by_size) < 2:
        return "".join(map(shapes_text, by_size))
    return f"{len(by_size):,} shapes, from {shapes_text(by_size[0])} to {shapes_text(by_size[-1])}"


def shapes_text(signature: Signature) -> str:
    """The shapes of this signature's first inputs, as "x 1x3x32x32"."""
    shown = signature.inputs[:_INPUTS_SHOWN]
    text = ", ".join(f"{i.name} {'x'.join(map(str, i.shape)) or 'scalar'}" for i in shown)
    return text + (", ..." if len(signature.inputs) > len(shown) else "")


def duration(seconds: float | None) -> str:
    """These seconds with about three digits and a unit."""
    if seconds is None:
        return "-"
    if seconds >= 1:
        return f"{seconds:,.2f} s"
    return f"{float(f'{seconds * 1000:.3g}'):g} ms"


def percent(share: float) -> str:
    """This share from 0 to 1, with a decimal only if it is small."""
    return f"{share:.0%}" if share >= 0.1 else f"{max(share, 0):.1%}"
