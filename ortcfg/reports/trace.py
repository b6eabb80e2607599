"""The result of `trace`: a model's time by operator type, by node and by provider."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Any, NamedTuple

from ortcfg.reports.words import counted, listed, rounded
from ortcfg.results.trace_events import NodeTime, Trace

CPU_PROVIDER = "CPUExecutionProvider"

# Azure's provider only serves custom operators, so the CPU is no fallback from it.
_NOT_ACCELERATORS = (CPU_PROVIDER, "AzureExecutionProvider")
_MOST_NAMED = 3


class Breakdown(NamedTuple):
    """A table of where the time went, the costliest row first."""

    title: str
    heading: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class TraceResult:
    """One model's trace, and the conditions under which it was taken."""

    model: str
    profile: str
    session_providers: list[str]
    conditions: str
    trace: Trace
    shapes: dict[str, int]
    input_notes: list[str]

    @property
    def latency(self) -> float:
        """The median call, in milliseconds."""
        return median(call.length for call in self.trace.calls)

    @property
    def operators(self) -> list[dict[str, Any]]:
        """The nodes' time for each operator type on each provider."""
        return self._grouped_by("type", "provider")

    @property
    def accelerators(self) -> list[str]:
        """The session's providers other than the CPU."""
        return [name for name in self.session_providers if name not in _NOT_ACCELERATORS]

    @property
    def cpu_fallback(self) -> list[NodeTime]:
        """The nodes that ran on the CPU although the session has an accelerator."""
        if not self.accelerators:
            return []
        return [node for node in self.trace.nodes if node.provider == CPU_PROVIDER]

    @property
    def summary(self) -> str:
        """Where the time goes, in a sentence or two."""
        call = f"A call takes {rounded(self.latency)} ms"
        if not self.trace.nodes:
            return f"{call}, and runs no node: the runtime has optimized them all away."
        costliest = self._grouped_by("type")[:_MOST_NAMED]
        shares = listed(f"{_percent(row['share'])} in {row['type']}" for row in costliest)
        if self._is_mostly_outside_nodes:
            call += f", of which only {rounded(self._total)} ms is inside nodes"
        sentences = [f"{call}. Its nodes spend {shares}."]
        if fallen := self.cpu_fallback:
            names = [f"{node.name} ({node.type})" for node in fallen[:_MOST_NAMED]]
            if len(fallen) > _MOST_NAMED:
                names.append(f"{len(fallen) - _MOST_NAMED} more")
            share = _percent(self._share(sum(node.ms for node in fallen)))
            sentences.append(
                f"{counted(len(fallen), 'node')} fell back to the CPU, for {share} of that: "
                f"{listed(names)}."
            )
        return " ".join(sentences)

    @property
    def notes(self) -> list[str]:
        """What a reader must know beside the figures."""
        notes = list(self.input_notes)
        used = {node.provider for node in self.trace.nodes}
        for name in self.accelerators:
            if name in used:
                notes.append(f"A node on {name} may be timed only until its work is queued.")
            else:
                notes.append(f"{name} ran no node.")
        if self._is_mostly_outside_nodes:
            waiting = "waiting for the device, and " if used & set(self.accelerators) else ""
            notes.append(
                f"The time outside nodes includes {waiting}the cost of tracing. "
                "bench gives the latency without that cost."
            )
        return notes

    def breakdowns(self) -> list[Breakdown]:
        """The tables for people. Those with no row are left out."""
        columns = ["share", "ms per call"]
        providers = self._grouped_by("provider")
        # On the CPU alone, naming the provider in every row would only be noise.
        provider = ["provider"] if self.accelerators or len(providers) > 1 else []

        def breakdown(title: str, rows: Sequence[dict[str, Any]], *keys: str) -> Breakdown:
            cells = [
                [_percent(row["share"]), rounded(row["ms"]), *(str(row[key]) for key in keys)]
                for row in rows
            ]
            return Breakdown(title, [*columns, *keys], cells)

        tables = [
            breakdown("By operator type", self.operators, "type", "nodes", *provider),
            breakdown("By node", self._node_rows(self.trace.nodes), "type", "name", *provider),
            breakdown("By provider", providers, "provider", "nodes"),
            breakdown("Fell back to the CPU", self._node_rows(self.cpu_fallback), "type", "name"),
        ]
        return [table for table in tables if table.rows]

    def to_dict(self) -> dict[str, Any]:
        """The result as data that JSON can hold."""
        return {
            "model": self.model,
            "profile": self.profile,
            "summary": self.summary,
            "calls": len(self.trace.calls),
            "latency_ms": self.latency,
            "shapes": self.shapes,
            "operators": self.operators,
            "nodes": self._node_rows(self.trace.nodes),
            "providers": self._grouped_by("provider"),
            "cpu_fallback": [node.name for node in self.cpu_fallback],
            "notes": self.notes,
        }

    def _share(self, ms: float) -> float:
        return ms / self._total if self._total else 0.0

    @property
    def _is_mostly_outside_nodes(self) -> bool:
        return self._total < self.latency / 2

    @cached_property
    def _total(self) -> float:
        """The milliseconds of a call that are inside nodes."""
        return sum(node.ms for node in self.trace.nodes)

    def _node_rows(self, nodes: Sequence[NodeTime]) -> list[dict[str, Any]]:
        return [node._asdict() | {"share": self._share(node.ms)} for node in nodes]

    def _grouped_by(self, *fields: str) -> list[dict[str, Any]]:
        groups: dict[tuple[str, ...], list[float]] = defaultdict(list)
        for node in self.trace.nodes:
            groups[tuple(getattr(node, field) for field in fields)].append(node.ms)
        return [
            dict(zip(fields, key, strict=True))
            | {"share": self._share(sum(times)), "ms": sum(times), "nodes": len(times)}
            for key, times in sorted(groups.items(), key=lambda group: -sum(group[1]))
        ]


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{share:.1%}"
