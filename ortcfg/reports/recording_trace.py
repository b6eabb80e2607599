"""The result of `trace` for a recording: each of its models, and each kind of call that matters."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from ortcfg.reports.trace import TraceResult
from ortcfg.reports.words import counted, duration, percent
from ortcfg.results.measurement import RecordedKind


class TracedKind(NamedTuple):
    recorded: RecordedKind
    result: TraceResult

    @property
    def heading(self) -> str:
        kind = self.recorded
        return (
            f"{kind.name}, with {percent(kind.share)} of the time in calls "
            f"({counted(kind.calls, 'call')}, the slowest {duration(kind.max_ms / 1000)})"
        )


class TracedModel(NamedTuple):
    name: str
    share: float  # of the time in the recording's calls
    result: TraceResult  # of all its kinds, each of which counts as it does in the recording
    kinds: list[TracedKind]


@dataclass(frozen=True)
class RecordingTrace:
    recording: str
    models: list[TracedModel]  # the costliest first
    notes: list[str]

    @property
    def kinds(self) -> list[TracedKind]:
        return [kind for model in self.models for kind in model.kinds]

    @property
    def summary(self) -> str:
        """A line for each kind of call."""
        return "\n".join(f"{kind.heading}. {kind.result.summary}" for kind in self.kinds)

    def to_dict(self) -> dict[str, Any]:
        """The result as data that JSON can hold. `operators` covers all the models."""
        shares: dict[tuple[str, str], float] = defaultdict(float)
        for model in self.models:
            for row in model.result.operators:
                shares[row["type"], row["provider"]] += model.share * row["share"]
        operators = [
            {"type": kind, "provider": provider, "share": share}
            for (kind, provider), share in sorted(shares.items(), key=lambda item: -item[1])
        ]
        return {
            "recording": self.recording,
            "summary": self.summary,
            "operators": operators,
            "models": list(map(_model_data, self.models)),
            "notes": self.notes,
        }


def _model_data(model: TracedModel) -> dict[str, Any]:
    kinds = [
        kind.recorded._asdict()
        | {"latency_ms": kind.result.latency, "operators": kind.result.operators}
        for kind in model.kinds
    ]
    return model.result.to_dict() | {"share": model.share, "kinds": kinds}
