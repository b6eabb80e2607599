"""A comparison in words: the sentences that lead a result, and the table behind them."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ortcfg.reports.words import counted, listed, percent, rounded
from ortcfg.results.comparison import Comparison, ProfileResult, shared_rounds, shown_value
from ortcfg.results.measurement import Conditions, Measurement
from ortcfg.results.metrics import KIND_PREFIX, known_metrics, metric_of
from ortcfg.results.statistics import FEWEST_PAIRS, Verdict

Row = list[tuple[str, str | None]]  # each cell's text, and its verdict if it has one

# The metrics of a family mostly move together, so a sentence names only the first that changed.
_FAMILIES = (
    ("wall", "mean", "p50", "throughput", "p95", "p99"),
    ("total_cpu", "cpu"),
    ("startup", "load", "first_run"),
    ("peak_pss", "peak_memory", "retained_memory", "pss"),
)
_MOST_GAINS_NAMED = 3
_MUCH_OF_THE_CPU = 0.2
_WIDEST_INTERVAL = 100  # its upper end over its lower: one that is wider tells a reader nothing


class MetricTable(NamedTuple):
    heading: list[str]
    rows: list[Row]  # the metrics to show
    folded: list[Row]  # those with no confirmed change

    def folded_line(self) -> str:
        """The folded metrics with the baseline's values, as one sentence."""
        metrics = ", ".join(f"{label} ({value})" for (label, _), (value, _), *_ in self.folded)
        return f"No confirmed change in: {metrics}."


def answer(measurement: Measurement) -> list[str]:
    """A sentence for each profile: what is better, by how much, and at what cost."""
    baseline, *others = measurement.profiles
    if not baseline.samples:
        return [f"The baseline {baseline.name} has no sample, so nothing was compared."]
    workload = measurement.conditions.workload
    # With several processes, the memory that they hold together is the memory that counts.
    first = ["pss"] if workload and workload.processes > 1 else []
    if not others:
        known = [[name for name in family if name in baseline.metrics] for family in _FAMILIES]
        figures = [
            f"{metric_of(name).label} {with_unit(shown_value(baseline, baseline, name), name)}"
            for name in (*first, *(family[0] for family in known if family))
            if name in baseline.metrics
        ]
        return [f"{baseline.name} has {listed(figures) or 'no known metric'}."]

    sentences = []
    for profile in others:
        sentence = _against_baseline(measurement, profile, first)
        if measurement.has_other_outputs(profile):
            sentence += ", but its outputs differ"
        if profile.failure and profile.samples:
            sentence += ", and then it failed"
        losses = likely_losses(measurement.comparisons_of(profile))
        sentences.append(f"{sentence}. {losses}".strip())
    return sentences


def caveats(conditions: Conditions) -> list[str]:
    """What bears on the whole answer."""
    sentences = []
    if conditions.doubts:
        sentences.append(f"Nothing is confirmed on this replay: {'; '.join(conditions.doubts)}.")
    if (conditions.others_share or 0) >= _MUCH_OF_THE_CPU:
        share = percent(conditions.others_share or 0)
        sentences.append(
            f"Other processes took {share} of the CPU meanwhile, which blurs the figures."
        )
    if conditions.runtime_share is not None:
        share = percent(conditions.runtime_share)
        sentences.append(f"The recorded program spent {share} of its time in the runtime.")
    return sentences


def _against_baseline(
    measurement: Measurement, profile: ProfileResult, first: Sequence[str]
) -> str:
    baseline = measurement.baseline
    if not profile.samples:
        return f"{profile.name} {'failed' if profile.failure else 'was not measured'}"
    rounds = shared_rounds(profile, baseline)
    if rounds < FEWEST_PAIRS:
        return (
            f"{profile.name} has no verdict against {baseline.name} after "
            f"{counted(rounds, 'round')}: that takes {FEWEST_PAIRS} or more"
        )
    if changes := gains_and_costs(measurement.comparisons_of(profile), first):
        return f"Against {baseline.name}, {profile.name} has {changes}"
    return f"{profile.name} shows no confirmed difference from {baseline.name} in {rounds} rounds"


def likely_losses(comparisons: Mapping[str, Comparison]) -> str:
    """A sentence on the large losses that could not be confirmed, or nothing."""
    heads = [next((name for name in family if name in comparisons), "") for family in _FAMILIES]
    watched = [
        c for name, c in comparisons.items() if name in heads or name.startswith(KIND_PREFIX)
    ]
    losses = [c for c in watched if c.is_likely_a_large_loss and c.interval]
    if not losses:
        return ""
    return f"It may have {listed(map(describe_factor, losses))}, which is not confirmed."


def gains_and_costs(comparisons: Mapping[str, Comparison], first: Sequence[str]) -> str:
    """Such as "3x lower CPU per request, at the cost of 1.2x higher p50 latency", or nothing.

    Args:
        comparisons: One profile's, by metric.
        first: Metrics to name before any other, if they changed.
    """
    gains = _main_changes(comparisons, "better", first)[:_MOST_GAINS_NAMED]
    costs = _main_changes(comparisons, "worse", first)
    # The mean may hide that one kind of call has become slower.
    costs += [
        c for n, c in comparisons.items() if n.startswith(KIND_PREFIX) and c.verdict == "worse"
    ]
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
    ratio, label = comparison.ratio, metric_of(comparison.metric).label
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


def with_unit(value: float, metric: str) -> str:
    """Such as "12.3 ms"."""
    return f"{rounded(value)} {metric_of(metric).unit}".strip()


def metric_table(measurement: Measurement) -> MetricTable:
    """A row for each metric, and a column for each profile that has a sample."""
    profiles = measurement.profiles
    baseline, *others = profiles
    measured = [profile for profile in profiles if profile.samples]
    compared = {profile.name: measurement.comparisons_of(profile) for profile in others}
    # With too few rounds for any verdict, the figures are all that there is to show.
    can_fold = any(shared_rounds(profile, baseline) >= FEWEST_PAIRS for profile in others)
    table = MetricTable(["", *(f"{p.name} (n={len(p.samples)})" for p in measured)], [], [])
    known = [profile.metrics for profile in measured]
    for name in known_metrics(name for metrics in known for name in metrics):
        row: Row = [(metric_of(name).label, None)]
        for profile, metrics in zip(measured, known, strict=True):
            text = with_unit(shown_value(profile, baseline, name), name) if name in metrics else ""
            if comparison := compared.get(profile.name, {}).get(name):
                row.append((f"{text}  {describe_ratio(comparison)}", comparison.verdict))
            else:
                row.append((text, None))
        has_changed = any(verdict in ("better", "worse") for _, verdict in row)
        may_be_worse = any(c[name].is_likely_a_large_loss for c in compared.values() if name in c)
        if can_fold and not has_changed and not may_be_worse:
            table.folded.append(row)
        else:
            table.rows.append(row)
    return table
