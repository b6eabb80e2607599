"""The HTML page of `record`."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ortcfg.recording.pasting import shell_line
from ortcfg.recording.reader import Process, end_times
from ortcfg.recording.summary import Summary
from ortcfg.recording.usage import BusyTime
from ortcfg.reports import recording as words
from ortcfg.reports.pages.drawing import Axes, plot, short_label
from ortcfg.reports.pages.html import Html, folded, page, paragraph, preformatted, section, table
from ortcfg.reports.sharing import recording_for_sharing
from ortcfg.reports.words import counted, rounded

_PAGE_WIDTH = 12  # inches
_MODELS_DRAWN, _PROCESSES_DRAWN = 7, 8
_SLICES = 1200  # of the timeline: about one for each pixel
_MOST_DOTS = 2000
_LOADING = "#9aa3ad"


class _Lane(NamedTuple):
    label: str
    color: str
    calls: BusyTime
    loads: list[tuple[float, float]]  # each one's start and seconds
    dots: list[np.ndarray]  # some of the calls


def recording_page(summary: Summary) -> str:
    """A page that shows this summary, with a timeline of its recording's calls."""
    recording, sections = recording_for_sharing(summary.recording), []
    summary = Summary.of(recording)
    answer = words.answer(summary)
    if summary.findings:
        codes = ", ".join(dict.fromkeys(finding.code for finding in summary.findings))
        answer += f"\n{counted(len(summary.findings), 'finding')}: {codes}."
    else:
        answer += f"\n{words.NO_FINDING}"
    if summary.usage.models:
        sections.append(section("Models", table(*words.model_table(summary))))
    for finding in summary.findings:
        remedy = preformatted(finding.remedy)
        sections.append(section(finding.code, Html(paragraph(finding.message) + remedy)))
    if summary.all_remedies:
        sections.append(
            section("All of these settings together", preformatted(summary.all_remedies))
        )
    if summary.usage.models:
        sections += _plots(summary)
        rows = [[model.name, words.shapes_seen(model)] for model in summary.usage.models]
        sections.append(folded("Shapes of the inputs", table(["model", "shapes"], rows)))
    conditions = f"{shell_line(recording.manifest.command)}; {recording.manifest.cpu}"
    notes = [*words.profile_lines(summary), *summary.notes]
    return page(f"Recording {recording.folder.name}", answer, conditions, notes, sections)


def _plots(summary: Summary) -> list[Html]:
    recording = summary.recording
    models = summary.usage.models[:_MODELS_DRAWN]
    colors = {model.name: f"C{index}" for index, model in enumerate(models)}
    processes = recording.processes[:_PROCESSES_DRAWN]
    lanes = []
    for model in models:
        stride = max(model.calls // (_MOST_DOTS // len(models)), 1)
        for process in processes:
            sessions = [session for session in model.sessions if session.process is process]
            if not sessions:
                continue
            label = model.name if len(processes) == 1 else f"{model.name} in {process.start.pid}"
            loads = [(s.start.at, s.start.seconds) for s in sessions[:_SLICES] if s.start.seconds]
            lane = _Lane(label, colors[model.name], BusyTime(recording.seconds, _SLICES), loads, [])
            _add_calls(lane, process, [session.number for session in sessions], stride)
            lanes.append(lane)
    heading = "Timeline of the calls"
    if len(models) < len(summary.usage.models) or len(processes) < len(recording.processes):
        heading += ", for the costliest models and the first processes"
    timeline = partial(_draw_timeline, lanes=lanes, seconds=recording.seconds)
    size = _PAGE_WIDTH, 1.1 + 0.3 * len(lanes)
    plots = [section(heading, plot(timeline, {"loading": _LOADING}, size))]
    if any(len(calls) for lane in lanes for calls in lane.dots):
        latencies = partial(_draw_latencies, lanes=lanes, seconds=recording.seconds)
        plots.append(section("Latency over time", plot(latencies, colors, (_PAGE_WIDTH, 3))))
    return plots


def _add_calls(lane: _Lane, process: Process, sessions: list[int], stride: int) -> None:
    for calls in process.calls():
        own = calls[np.isin(calls["session"], sessions)]
        lane.calls.add(own["start"], end_times(own))
        lane.dots.append(own[::stride].copy())


def _draw_timeline(axes: Axes, lanes: list[_Lane], seconds: float) -> None:
    for row, lane in enumerate(lanes):
        axes.broken_barh(lane.loads, (row - 0.4, 0.8), color=_LOADING, linewidth=0.5)
        # Each run of slices that hold any part of a call is one bar.
        is_busy = lane.calls.shares() > 1e-6
        edges = np.flatnonzero(np.diff(is_busy, prepend=False, append=False)) * lane.calls.width
        bars = list(zip(edges[::2], edges[1::2] - edges[::2], strict=True))
        axes.broken_barh(bars, (row - 0.4, 0.8), color=lane.color, linewidth=0)
    axes.set_yticks(range(len(lanes)), [short_label(lane.label) for lane in lanes])
    axes.invert_yaxis()
    axes.set(xlim=(0, seconds), xlabel="seconds since the command began")


def _draw_latencies(axes: Axes, lanes: list[_Lane], seconds: float) -> None:
    for lane in lanes:
        for calls in lane.dots:
            axes.plot(calls["start"], calls["seconds"] * 1000, "o", color=lane.color, markersize=3)
    fastest, slowest = axes.dataLim.intervaly
    if 0 < fastest < slowest / 20:  # On a linear scale, a slow model would squeeze the rest.
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(lambda value, _: rounded(value))
        axes.yaxis.set_minor_formatter("")
    else:
        axes.set_ylim(bottom=0)
    axes.set(xlim=(0, seconds), xlabel="seconds since the command began")
    axes.set_ylabel("latency (ms)\n← better")
