"""The HTML page of `bench` and `tune`."""

import json
from collections.abc import Sequence

from ortcfg.reports.comparison import metric_table
from ortcfg.reports.notes import conditions_line
from ortcfg.reports.pages.html import folded, page, preformatted, section, side_by_side, table
from ortcfg.reports.pages.plots import comparison_plots
from ortcfg.reports.words import counted
from ortcfg.results.measurement import Measurement


def comparison_page(measurement: Measurement, answer: str, notes: Sequence[str]) -> str:
    """A page that leads with this answer, and has these notes beside the figures."""
    conditions, profiles = measurement.conditions, measurement.profiles
    metrics, sections = metric_table(measurement), []
    if metrics.rows:
        heading = "What changed" if metrics.folded else "Figures"
        if len(profiles) > 1:
            heading += (
                f", with ratios to the baseline and their {conditions.confidence:.0%} intervals"
            )
        sections.append(section(heading, table(metrics.heading, metrics.rows)))
    if metrics.folded:
        label = f"{counted(len(metrics.folded), 'metric')} with no confirmed change"
        sections.append(folded(label, table(metrics.heading, metrics.folded)))
    sections.append(side_by_side(comparison_plots(measurement)))
    for profile in profiles:
        settings = json.dumps(profile.settings, indent=2, ensure_ascii=False)
        sections.append(folded(f"Settings of {profile.name}", preformatted(settings)))
    return page(conditions.name, answer, conditions_line(conditions), notes, sections)
