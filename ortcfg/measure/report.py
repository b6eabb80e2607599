"""A result as one self-contained HTML page."""

import json
from html import escape
from pathlib import Path
from string import Template

from ortcfg.measure.plots import plots
from ortcfg.measure.results import BenchResult


def render(result: BenchResult) -> str:
    heading, *rows = result._table()
    table = ["".join(f"<th>{escape(text)}</th>" for text, _ in heading)] + [
        "".join(f'<td class="{verdict or ""}">{escape(text)}</td>' for text, verdict in row)
        for row in rows
    ]
    page = Template(Path(__file__).with_suffix(".html").read_text("utf-8"))
    return page.substitute(
        title=escape(Path(result.model).name),
        conditions=escape(result._conditions()),
        notes="".join(f"<li>{escape(note)}</li>" for note in result.notes),
        plots="".join(f"<div><h2>{title}</h2>{svg}</div>" for title, svg in plots(result).items()),
        table="".join(f"<tr>{row}</tr>" for row in table),
        settings="".join(
            f"<details><summary>{escape(profile.name)}</summary><pre>"
            f"{escape(json.dumps(profile.settings, indent=2, ensure_ascii=False))}</pre></details>"
            for profile in result.profiles
        ),
    )
