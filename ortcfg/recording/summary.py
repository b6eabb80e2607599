"""What a recording shows: its usage, its findings and what it lacks, as in summary.json."""

from dataclasses import dataclass
from typing import Any

from ortcfg.recording import layout
from ortcfg.recording.findings.evidence import MIB, Evidence, Finding
from ortcfg.recording.findings.listing import findings_of
from ortcfg.recording.kept_calls import sample_files
from ortcfg.recording.kinds import CallKind
from ortcfg.recording.reader import Recording
from ortcfg.recording.usage import ModelUse, Usage, usage_of
from ortcfg.recording.values import can_keep

_COMMONEST_SHAPES = 5


@dataclass(frozen=True)
class Summary:
    recording: Recording
    usage: Usage
    findings: list[Finding]

    @classmethod
    def of(cls, recording: Recording) -> "Summary":
        """Add up this recording, and look for what is wrong."""
        usage = usage_of(recording)
        return cls(recording, usage, findings_of(Evidence(recording, usage)))

    @property
    def all_remedies(self) -> str | None:
        """One command for all the findings that settings cure, if they differ in their remedies."""
        remedies = dict.fromkeys(
            finding.overrides
            for finding in self.findings
            if finding.overrides and not finding.changes_numbers
        )
        if len(remedies) < 2:
            return None
        overrides = dict.fromkeys(override for remedy in remedies for override in remedy)
        return Evidence(self.recording, self.usage).command("run", *overrides)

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

    def to_dict(self) -> dict[str, Any]:
        """The content of summary.json."""
        manifest, peak = self.recording.manifest, self.recording.peak_memory
        return {
            "format_version": layout.FORMAT_VERSION,
            "command": manifest.command,
            "status": manifest.status,
            "profile": manifest.profile,
            "seconds": self.recording.seconds,
            "cpu_seconds": self.recording.cpu_seconds,
            "peak_memory": peak and peak / MIB,
            "processes": len(self.recording.processes),
            "runtime_share": self.usage.runtime_share,
            "models": [self._model_data(model) for model in self.usage.models],
            "findings": [
                {
                    "code": finding.code,
                    "message": finding.message,
                    "remedy": finding.remedy,
                    "cost": finding.cost and finding.cost._asdict(),
                }
                for finding in self.findings
            ],
            "notes": self.notes,
        }

    def _model_data(self, model: ModelUse) -> dict[str, Any]:
        setup, file = model.setup, self.recording.file_of(model.setup)
        p50, p95 = model.latencies.percentile(50), model.latencies.percentile(95)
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
            "max_ms": None if p50 is None else model.latencies.longest * 1000,
            "kinds": [_kind_data(model, kind) for kind in model.kinds],
            "share": self.usage.share_of(model),
            "distinct_shapes": len(model.signatures),
            "shapes": shapes,
            "providers": setup.providers,
            "own_settings": setup.own_settings,
            **profile_data(model),
        }


def _calls_left_out(model: ModelUse) -> int:
    return sum(
        calls
        for key, calls in model.calls_by_signature.items()
        if not all(map(can_keep, model.signatures[key].inputs))
    )


def _kind_data(model: ModelUse, kind: CallKind) -> dict[str, Any]:
    return {
        "shapes": {item.name: item.shape for item in kind.typical.inputs},
        "calls": kind.latencies.count,
        "p50_ms": (kind.latencies.percentile(50) or 0) * 1000,
        "max_ms": kind.latencies.longest * 1000,
        "share": model.share_of(kind),
    }


def profile_data(model: ModelUse) -> dict[str, Any]:
    """What a profile did to this model's sessions, or nothing if they had none."""
    reports = [session.setup.described for session in model.sessions if session.setup.described]
    if not reports:
        return {}
    return {
        "profile": reports[0].get("profile"),
        "replaced_by": reports[0].get("replaced_by"),
        "rules": list(dict.fromkeys(rule for report in reports for rule in report["rules"])),
        "cache": list(dict.fromkeys(report["cache"] for report in reports)),
        "skipped": {key: why for report in reports for key, why in report["skipped"].items()},
    }
