"""The report's plots, as inline SVG."""

import io
from typing import Any

from ortcfg.errors import LibraryError
from ortcfg.measure.metrics import METRICS, with_unit
from ortcfg.measure.results import BenchResult, ProfileResult

try:
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
except ImportError as error:
    raise LibraryError(
        "A report needs matplotlib. Install ortcfg with its 'report' extra."
    ) from error

_STYLE: Any = {
    "text.parse_math": False,  # a profile's name is text, whatever it holds
    "svg.fonttype": "none",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_LONGEST_LABEL = 44


def plots(result: BenchResult) -> dict[str, str]:
    measured = {f"C{index}": p for index, p in enumerate(result.profiles) if p.samples}
    drawings = {
        "Ratio to the baseline": _ratios if result.comparisons else None,
        "Latency of single requests": _latencies if measured else None,
        "Latency, CPU and memory": _trade_off if measured else None,
    }
    drawn = {}
    with matplotlib.rc_context(_STYLE):
        for title, draw in drawings.items():
            if draw:
                figure, svg = Figure(figsize=(4.6, 4.6), layout="constrained"), io.StringIO()
                draw(figure.subplots(), result, measured)
                labels = [_label(profile) for profile in measured.values()]
                marks = [figure.axes[0].plot([], [], "o", color=color)[0] for color in measured]
                columns = 3 if max(map(len, labels)) < 16 else 1
                figure.legend(marks, labels, loc="outside lower center", ncols=columns)
                figure.savefig(
                    svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
                )
                drawn[title] = svg.getvalue()[svg.getvalue().index("<svg") :]
    return drawn


def _label(profile: ProfileResult) -> str:
    name = profile.name.encode("utf-8", "replace").decode()
    return name if len(name) <= _LONGEST_LABEL else f"…{name[-_LONGEST_LABEL:]}"


def _log_scale(axes: Any, label: str, base: int) -> None:
    axes.set(xscale="log", xlabel=label)
    axes.xaxis.set_major_locator(LogLocator(base, subs=(1, 2, 5) if base == 10 else (1,)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def _ratios(axes: Any, result: BenchResult, measured: dict[str, ProfileResult]) -> None:
    colors, rows = {profile.name: color for color, profile in measured.items()}, list(METRICS)
    for comparison in result.comparisons:
        offset = (list(colors).index(comparison.profile) / len(colors) - 0.5) * 0.8
        height, color = rows.index(comparison.metric) + offset, colors[comparison.profile]
        if comparison.interval:
            axes.plot(comparison.interval, [height, height], color=color)
        face = "white" if comparison.verdict == "inconclusive" else color
        axes.plot(comparison.ratio, height, "o", color=color, markerfacecolor=face, markersize=5)
    axes.axvline(1, color="C0", linewidth=1)
    _log_scale(axes, "ratio (hollow: inconclusive)", 2)
    ratios = [comparison.ratio for comparison in result.comparisons]
    axes.set_xlim(min(*ratios, 1) / 2.05, max(*ratios, 1) * 2.05)
    axes.set_yticks(range(len(rows)), [metric.label for metric in METRICS.values()])
    axes.invert_yaxis()


def _latencies(axes: Any, result: BenchResult, measured: dict[str, ProfileResult]) -> None:
    for color, profile in measured.items():
        axes.ecdf(
            [latency for sample in profile.samples for latency in sample.latencies], color=color
        )
    axes.set_xlabel("latency (ms)")
    if axes.dataLim.x1 > 5 * axes.dataLim.x0:  # a long tail would squeeze the rest
        _log_scale(axes, "latency (ms)", 10)
    axes.set_ylabel("share of requests that were faster")


def _trade_off(axes: Any, result: BenchResult, measured: dict[str, ProfileResult]) -> None:
    largest = max(profile.metrics["peak_memory"] for profile in measured.values())
    for color, profile in measured.items():
        each = ([sample.metrics[name] for sample in profile.samples] for name in ("p50", "cpu"))
        axes.scatter(*each, s=8, color=color)
        middle, memory = (
            (profile.metrics["p50"], profile.metrics["cpu"]),
            profile.metrics["peak_memory"],
        )
        axes.scatter(*middle, s=900 * memory / largest, color=color, alpha=0.3)
        text = with_unit(memory, "peak_memory")
        axes.annotate(
            text, middle, xytext=(0, 17), textcoords="offset points", color=color, ha="center"
        )
    axes.margins(0.25)
    axes.set(xlabel="p50 latency (ms); area is peak memory", ylabel="CPU per request (ms)")
    axes.set_ylim(bottom=0)
