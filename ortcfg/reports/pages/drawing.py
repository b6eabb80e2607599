"""Drawing with matplotlib, to SVG that can stand inside a page."""

import io
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from ortcfg.errors import LibraryError
from ortcfg.reports.pages.html import Html
from ortcfg.reports.words import rounded

try:
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter
except ImportError as error:
    raise LibraryError(
        "A report needs matplotlib. Install it with: pip install matplotlib"
    ) from error

Axes = Any  # matplotlib's

_STYLE: Any = {
    "text.parse_math": False,  # Dollar signs in a user's names are not formulas.
    "svg.fonttype": "none",  # The browser draws the text, so that it can be searched and copied.
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_NO_METADATA = dict.fromkeys(("Date", "Creator", "Format", "Type"))
_LONGEST_LABEL = 44
_LEGEND_CHARACTERS_PER_INCH = 12


def plot(
    draw: Callable[[Axes], None], legend: Mapping[str, str], size: tuple[float, float] = (4.6, 4.2)
) -> Html:
    """One plot.

    Args:
        draw: Fills the axes that it is given.
        legend: The color of each name.
        size: The width and height, in inches.
    """
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # The browser has fonts that matplotlib lacks.
        figure = Figure(figsize=size, layout="constrained")
        axes = figure.subplots()
        draw(axes)
        if legend:
            labels = [short_label(name) for name in legend]
            marks = [axes.plot([], [], "o", color=color)[0] for color in legend.values()]
            columns = int(size[0] * _LEGEND_CHARACTERS_PER_INCH / (max(map(len, labels)) + 6))
            figure.legend(marks, labels, loc="outside lower center", ncols=max(columns, 1))
        svg = io.StringIO()
        figure.savefig(svg, format="svg", metadata=_NO_METADATA)
    document = svg.getvalue()
    return Html(document[document.index("<svg") :])


def use_log_scale(axes: Axes, low: float, high: float) -> None:
    """Give the x axis a logarithmic scale between these values, labelled with plain numbers."""
    axes.set(xscale="log", xlim=(low, high))
    steps = (1, 2, 5) if high / low < 300 else (1,)
    axes.xaxis.set_major_locator(LogLocator(subs=steps))
    axes.xaxis.set_major_formatter(lambda value, _: rounded(value))
    axes.xaxis.set_minor_formatter(NullFormatter())


def short_label(name: str) -> str:
    """The end of this name, in characters that SVG can hold."""
    printable = "".join(character if character.isprintable() else "?" for character in name)
    return printable if len(printable) <= _LONGEST_LABEL else f"…{printable[-_LONGEST_LABEL:]}"
