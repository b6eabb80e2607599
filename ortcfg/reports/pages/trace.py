"""The HTML page of `trace`."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from ortcfg.reports.pages.drawing import Axes, plot
from ortcfg.reports.pages.html import Html, folded, page, paragraph, section, table
from ortcfg.reports.recording_trace import RecordingTrace
from ortcfg.reports.trace import Breakdown, TraceResult
from ortcfg.results.trace_events import Span

_ROWS_SHOWN = 10
_TYPES_DRAWN = 8
_OTHER_TYPES = "all others"
_PAGE_WIDTH = 12  # inches


def trace_page(result: TraceResult) -> str:
    """A page that shows where the time of this trace went."""
    title = Path(result.model).name
    return page(title, result.summary, result.conditions, result.notes, _sections(result))


def recording_trace_page(trace: RecordingTrace) -> str:
    """A page for each kind of call in this trace. All but the first are folded."""
    sections: list[Html] = []
    for kind in trace.kinds:
        facts = map(paragraph, [kind.result.conditions, *kind.result.notes])
        content = Html("\n".join([*facts, *_sections(kind.result)]))
        show = folded if sections else section
        sections.append(show(kind.heading, content))
    title = f"Recording {Path(trace.recording).name}"
    return page(title, trace.summary, "", trace.notes, sections)


def _sections(result: TraceResult) -> list[Html]:
    sections = []
    if result.trace.steps:
        sections.append(section("A typical call, node by node", _steps_plot(result)))
    for breakdown in result.breakdowns():
        sections += _table_with_fold(breakdown)
    calls = plot(partial(_draw_calls, calls=result.trace.calls), {}, (_PAGE_WIDTH, 2.2))
    sections.append(section("Timeline of the calls", calls))
    return sections


def _table_with_fold(breakdown: Breakdown) -> list[Html]:
    shown, rest = breakdown.rows[:_ROWS_SHOWN], breakdown.rows[_ROWS_SHOWN:]
    parts = [section(breakdown.title, table(breakdown.heading, shown))]
    if rest:
        parts.append(folded(f"{len(rest)} more", table(breakdown.heading, rest)))
    return parts


def _steps_plot(result: TraceResult) -> Html:
    """A lane for each of the costliest operator types, and one for all the others."""
    drawn = {step.label for step in result.trace.steps}
    by_cost = dict.fromkeys(row["type"] for row in result.operators if row["type"] in drawn)
    lanes: dict[str, list[Span]] = {name: [] for name in list(by_cost)[:_TYPES_DRAWN]}
    for step in result.trace.steps:
        lanes.setdefault(step.label if step.label in lanes else _OTHER_TYPES, []).append(step)
    return plot(partial(_draw_lanes, lanes=lanes), {}, (_PAGE_WIDTH, 0.8 + 0.25 * len(lanes)))


def _draw_lanes(axes: Axes, lanes: Mapping[str, Sequence[Span]]) -> None:
    for row, spans in enumerate(lanes.values()):
        bars = [(span.start, span.length) for span in spans]
        axes.broken_barh(bars, (row - 0.4, 0.8), color=f"C{row}", linewidth=0.3)
    axes.set_yticks(range(len(lanes)), list(lanes))
    axes.invert_yaxis()
    axes.set_xlim(left=0)
    axes.set_xlabel("ms since the call began")


def _draw_calls(axes: Axes, calls: Sequence[Span]) -> None:
    starts, lengths = [call.start for call in calls], [call.length for call in calls]
    axes.bar(starts, lengths, width=lengths, align="edge", edgecolor="white", linewidth=0.5)
    axes.set_xlim(left=0)
    axes.set(xlabel="ms since the warm-up", ylabel="latency (ms)\n← better")
