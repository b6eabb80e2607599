"""The parts of a self-contained HTML page. They take plain text, and escape it themselves."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import NewType

Html = NewType("Html", str)
Cell = str | tuple[str, str | None]  # a text, or a text and its verdict


def page(
    title: str, answer: str, conditions: str, notes: Iterable[str], sections: Iterable[Html]
) -> str:
    """A whole page.

    Args:
        title: What was measured.
        answer: What was found, with a paragraph on each line. It leads the page.
        conditions: The workload and the machine, in one line.
        notes: What a reader must know beside the figures.
        sections: The evidence.
    """
    template = Template(Path(__file__).with_name("report.html").read_text("utf-8"))
    return template.substitute(
        title=escape(title),
        answer="".join(f"<p>{escape(line)}</p>" for line in answer.splitlines()),
        conditions=escape(conditions),
        notes="".join(f"<li>{escape(note)}</li>" for note in notes),
        sections="\n".join(sections),
    )


def section(heading: str, content: Html) -> Html:
    """Content under a heading."""
    return Html(f"<section><h2>{escape(heading)}</h2>{content}</section>")


def folded(label: str, content: Html) -> Html:
    """Content that is hidden until its label is clicked."""
    return Html(f"<details><summary>{escape(label)}</summary>{content}</details>")


def side_by_side(plots: Mapping[str, Html]) -> Html:
    """Plots by their headings, in as many columns as the window has room for."""
    sections = "".join(section(heading, plot) for heading, plot in plots.items())
    return Html(f'<div class="plots">{sections}</div>')


def paragraph(text: str) -> Html:
    """Text that flows."""
    return Html(f"<p>{escape(text)}</p>")


def preformatted(text: str) -> Html:
    """Text that keeps its lines and spaces."""
    return Html(f"<pre>{escape(text)}</pre>")


def table(heading: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Html:
    """Rows of cells under a row of column titles."""
    lines = ["".join(f"<th>{escape(title)}</th>" for title in heading)]
    lines += ["".join(map(_cell, row)) for row in rows]
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return Html(f'<div class="scroll"><table>{body}</table></div>')


def _cell(cell: Cell) -> str:
    text, verdict = (cell, None) if isinstance(cell, str) else cell
    return f'<td class="{escape(verdict or "")}">{escape(text)}</td>'
