"""A comparison in words: the sentences that lead a result, and the table behind them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ortcfg.measure.comparison import (
    Comparison,
    ProfileResult,
    compare,
    shared_rounds,
    shown_value,
)
from ortcfg.measure.metrics import METRICS, counted, rounded, with_unit
from ortcfg.measure.statistics import FEWEST_PAIRS, Verdict

Row = list[tuple[str, str | None]]  # each cell's text, and its verdict if it has one

# The metrics of a family mostly move together, so a sentence names only the first that changed.
_FAMILIES = (
    ("wall", "mean", "p50", "throughput", "p95", "p99"),
    ("total_cpu", "cpu"),
    ("startup", "load", "first_run"),
    ("peak_pss", "peak_memory", "retained_memory", "pss"),
)
_MOST_GAINS_NAMED = 3
_WIDEST_INTERVAL = 100  # its upper end over its lower: one that is wider tells a reader nothing


class MetricTable(NamedTuple):
    heading: list[str]
    rows: list[Row]  # the metrics to show
    folded: list[Row]  # those with no confirmed change

    def folded_line(self) -> str:
        """The folded metrics with the baseline's values, as one sentence."""
        metrics = ", ".join(f"{label} ({value})" for (label, _), (value, _), *_ in self.folded)
        return f"No confirmed change in: {metrics}."


def answer(profiles: Sequence[ProfileResult], tolerance: float, first: Sequence[str]) -> list[str]:
    """A sentence for each profile: what is better, by how much, and at what cost.

    Args:
        profiles: The profiles, the baseline first.
        tolerance: The difference beyond which outputs are not the same.
        first: Metrics to name in preference to the others of their families.
    """
    baseline, *others = profiles
    if not baseline.samples:
        return [f"The baseline {baseline.name} has no sample, so nothing was compared."]
    if not others:
        known = [[name for name in family if name in baseline.metrics] for family in _FAMILIES]
        figures = [
            f"{METRICS[name].label} {with_unit(shown_value(baseline, baseline, name), name)}"
            for name in (*first, *(family[0] for family in known if family))
            if name in baseline.metrics
        ]
        return [f"{baseline.name} has {listed(figures) or 'no known metric'}."]
    sentences = []
    for profile in others:
        sentence = _against_baseline(profile, baseline, first)
        if (profile.output_difference or 0) > tolerance:
            sentence += ", but its outputs differ"
        if profile.failure and profile.samples:
            sentence += ", and then it failed"
        sentences.append(f"{sentence}.")
    return sentences


def _against_baseline(profile: ProfileResult, baseline: ProfileResult, first: Sequence[str]) -> str:
    if not profile.samples:
        return f"{profile.name} {'failed' if profile.failure else 'was not measured'}"
    rounds = shared_rounds(profile, baseline)
    if rounds < FEWEST_PAIRS:
        return (
            f"{profile.name} has no verdict against {baseline.name} after "
            f"{counted(rounds, 'round')}: that takes {FEWEST_PAIRS} or more"
        )
    if changes := gains_and_costs(compare(profile, baseline), first):
        return f"Against {baseline.name}, {profile.name} has {changes}"
    return f"{profile.name} shows no confirmed difference from {baseline.name} in {rounds} rounds"


def gains_and_costs(comparisons: Mapping[str, Comparison], first: Sequence[str]) -> str:
    """Such as "3x lower CPU per request, at the cost of 1.2x higher p50 latency", or nothing.

    Args:
        comparisons: One profile's, by metric.
        first: Metrics to name before any other, if they changed.
    """
    gains = _main_changes(comparisons, "better", first)[:_MOST_GAINS_NAMED]
    costs = _main_changes(comparisons, "worse", first)
    if not gains and not costs:
        # A metric outside the families, such as the thread count, is news only on its own.
        gains = [c for c in comparisons.values() if c.verdict == "better"]
        costs = [c for c in comparisons.values() if c.verdict == "worse"]
    gained, lost = listed(map(describe_factor, gains)), listed(map(describe_factor, costs))
    if gains and costs:
        return f"{gained}, at the cost of {lost}"
    if gains:
        return f"{gained}, at no confirmed cost"
    return f"{lost}, for no confirmed gain" if costs else ""


def _main_changes(
    comparisons: Mapping[str, Comparison], verdict: Verdict, first: Sequence[str]
) -> list[Comparison]:
    """One change with this verdict from each family, the largest first."""
    changed = {name: c for name, c in comparisons.items() if c.verdict == verdict}
    leading = [name for name in first if name in changed]
    others = []
    for family in _FAMILIES:
        members = [name for name in family if name in changed]
        if members and not set(members) & set(leading):
            others.append(members[0])
    others.sort(key=lambda name: abs(math.log(changed[name].ratio)), reverse=True)
    return [changed[name] for name in (*leading, *others)]


def describe_factor(comparison: Comparison) -> str:
    """Such as "3x lower CPU per request" or "4% higher throughput"."""
    ratio, label = comparison.ratio, METRICS[comparison.metric].label
    factor = max(ratio, 1 / ratio)
    size = f"{rounded(factor, 2)}x" if factor >= 1.2 else f"{abs(ratio - 1):.0%}"
    return f"{size} {'higher' if ratio > 1 else 'lower'} {label}"


def describe_ratio(comparison: Comparison) -> str:
    """Such as "0.5x [0.45, 0.56] better". An interval too wide to mean anything is left out."""
    words = [f"{rounded(comparison.ratio)}x"]
    if comparison.interval:
        low, high = comparison.interval
        if high <= low * _WIDEST_INTERVAL and rounded(low) != rounded(high):
            words.append(f"[{rounded(low)}, {rounded(high)}]")
    if comparison.verdict != "inconclusive":
        words.append(comparison.verdict)
    return " ".join(words)


def listed(phrases: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    items = list(phrases)
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} and {items[-1]}"


def metric_table(profiles: Sequence[ProfileResult]) -> MetricTable:
    """A row for each metric, and a column for each of these profiles that has a sample."""
    baseline, *others = profiles
    measured = [profile for profile in profiles if profile.samples]
    compared = {profile.name: compare(profile, baseline) for profile in others}
    # With too few rounds for any verdict, the figures are all that there is to show.
    can_fold = any(shared_rounds(profile, baseline) >= FEWEST_PAIRS for profile in others)
    table = MetricTable(["", *(f"{p.name} (n={len(p.samples)})" for p in measured)], [], [])
    known = [profile.metrics for profile in measured]
    for name, metric in METRICS.items():
        if not any(name in metrics for metrics in known):
            continue
        row: Row = [(metric.label, None)]
        for profile, metrics in zip(measured, known, strict=True):
            text = with_unit(shown_value(profile, baseline, name), name) if name in metrics else ""
            if comparison := compared.get(profile.name, {}).get(name):
                row.append((f"{text}  {describe_ratio(comparison)}", comparison.verdict))
            else:
                row.append((text, None))
        has_changed = any(verdict in ("better", "worse") for _, verdict in row)
        if can_fold and not has_changed:
            table.folded.append(row)
        else:
            table.rows.append(row)
    return table
