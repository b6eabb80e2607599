"""The plots that compare profiles."""

from collections.abc import Callable, Sequence
from functools import partial

from ortcfg.reports.comparison import with_unit
from ortcfg.reports.pages.drawing import Axes, plot, use_log_scale
from ortcfg.reports.pages.html import Html
from ortcfg.results.comparison import Comparison, ProfileResult, shown_value
from ortcfg.results.measurement import Measurement
from ortcfg.results.metrics import METRICS

_TRADE_OFF_METRICS = {"p50", "cpu", "peak_memory"}
_LARGEST_MARKER = 900  # in square points
_BETTER, _WORSE = "#0b6b3a", "#b3261e"

Colors = dict[str, str]  # by the profile's name


def comparison_plots(measurement: Measurement) -> dict[str, Html]:
    """Each plot that the profiles have the figures for, by its heading."""
    measured = [profile for profile in measurement.profiles if profile.samples]
    drawings: dict[str, Callable[..., None]] = {}
    if comparisons := [each for each in measurement.comparisons if each.metric in METRICS]:
        drawings["Against the baseline"] = partial(_draw_ratios, comparisons=comparisons)
    if any(sample.latencies for profile in measured for sample in profile.samples):
        drawings["Latency of single requests"] = _draw_latencies
    if measured and all(profile.metrics.keys() >= _TRADE_OFF_METRICS for profile in measured):
        drawings["Latency, CPU and memory"] = _draw_trade_off
    colors = {profile.name: f"C{index}" for index, profile in enumerate(measured)}
    return {
        heading: plot(partial(draw, profiles=measured, colors=colors), legend=colors)
        for heading, draw in drawings.items()
    }


def _draw_ratios(
    axes: Axes, profiles: Sequence[ProfileResult], colors: Colors, comparisons: Sequence[Comparison]
) -> None:
    baseline, *others = profiles
    rows = [name for name in METRICS if any(found.metric == name for found in comparisons)]
    positions = [1.0]
    for index, profile in enumerate(others):
        offset = ((index + 0.5) / len(others) - 0.5) * 0.7  # Profiles stack within a metric's row.
        for found in (each for each in comparisons if each.profile == profile.name):
            # A ratio of throughputs is inverted, so that the left is better in every row.
            power = -1 if METRICS[found.metric].higher_is_better else 1
            height, color = rows.index(found.metric) + offset, colors[found.profile]
            if found.interval:
                ends = [max(end, 1e-30) ** power for end in found.interval]
                axes.plot(ends, [height, height], color=color)
            positions.append(found.ratio**power)
            face = "white" if found.verdict == "inconclusive" else color
            axes.plot(positions[-1], height, "o", color=color, markerfacecolor=face, markersize=5)
    low, high = min(positions) / 2.05, max(positions) * 2.05
    use_log_scale(axes, low, high)
    axes.axvline(1, color=colors[baseline.name], linewidth=1)
    axes.axvspan(low, 1, color=_BETTER, alpha=0.06, linewidth=0)
    axes.set_title("← better", loc="left", color=_BETTER, fontsize=10)
    axes.set_title("worse →", loc="right", color=_WORSE, fontsize=10)
    axes.set_xlabel("ratio (hollow: not confirmed)")
    labels = [
        f"1 / {METRICS[name].label}" if METRICS[name].higher_is_better else METRICS[name].label
        for name in rows
    ]
    axes.set_yticks(range(len(rows)), labels)
    axes.invert_yaxis()


def _draw_latencies(axes: Axes, profiles: Sequence[ProfileResult], colors: Colors) -> None:
    for profile in profiles:
        if latencies := [latency for sample in profile.samples for latency in sample.latencies]:
            axes.ecdf(latencies, color=colors[profile.name])
    fastest, slowest = axes.dataLim.intervalx
    if 0 < fastest < slowest / 5:  # On a linear scale, a long tail would squeeze the rest.
        use_log_scale(axes, fastest / 1.2, slowest * 1.2)
    axes.set_title("← better", loc="left", color=_BETTER, fontsize=10)
    axes.set(xlabel="latency (ms)", ylabel="share of requests that were faster")


def _draw_trade_off(axes: Axes, profiles: Sequence[ProfileResult], colors: Colors) -> None:
    def value(profile: ProfileResult, metric: str) -> float:
        return shown_value(profile, profiles[0], metric)

    most_memory = max(value(profile, "peak_memory") for profile in profiles)
    for profile in profiles:
        color, memory = colors[profile.name], value(profile, "peak_memory")
        latencies = [sample.metrics["p50"] for sample in profile.samples]
        cpu_times = [sample.metrics["cpu"] for sample in profile.samples]
        axes.scatter(latencies, cpu_times, s=8, color=color)
        center = value(profile, "p50"), value(profile, "cpu")
        axes.scatter(*center, s=_LARGEST_MARKER * memory / most_memory, color=color, alpha=0.3)
        label = with_unit(memory, "peak_memory")
        axes.annotate(
            label, center, xytext=(0, 17), textcoords="offset points", color=color, ha="center"
        )
    axes.margins(0.25)
    axes.set_ylim(bottom=0)
    axes.set_title("↙ better", loc="left", color=_BETTER, fontsize=10)
    axes.set(xlabel="p50 latency (ms); area is peak memory", ylabel="CPU per request (ms)")
