"""The HTML page of `bench` and `tune`."""

import json
from collections.abc import Sequence

from ortcfg.measure.answer import metric_table
from ortcfg.measure.comparison import ProfileResult
from ortcfg.measure.metrics import counted
from ortcfg.measure.page import folded, page, preformatted, section, side_by_side, table
from ortcfg.measure.plots import comparison_plots


def comparison_page(
    title: str,
    answer: str,
    conditions: str,
    notes: Sequence[str],
    profiles: Sequence[ProfileResult],
) -> str:
    """A page that compares profiles.

    Args:
        title: What was measured.
        answer: What was found.
        conditions: The workload and the machine.
        notes: What a reader must know beside the figures.
        profiles: The profiles, the baseline first.
    """
    metrics, sections = metric_table(profiles), []
    if metrics.rows:
        heading = "What changed" if metrics.folded else "Figures"
        if len(profiles) > 1:
            heading += ", with ratios to the baseline and their 99% intervals"
        sections.append(section(heading, table(metrics.heading, metrics.rows)))
    if metrics.folded:
        label = f"{counted(len(metrics.folded), 'metric')} with no confirmed change"
        sections.append(folded(label, table(metrics.heading, metrics.folded)))
    sections.append(side_by_side(comparison_plots(profiles)))
    for profile in profiles:
        settings = json.dumps(profile.settings, indent=2, ensure_ascii=False)
        sections.append(folded(f"Settings of {profile.name}", preformatted(settings)))
    return page(title, answer, conditions, notes, sections)
