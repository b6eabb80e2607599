"""Printing. Users' text is always text here, and never markup."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
import rich.table
from rich.console import Console
from rich.text import Text

from ortcfg.cli.outcome import Cell, Outcome, Table
from ortcfg.measure.lab import Progress

_STYLES = {"better": "bold green", "worse": "bold red", "quiet": "dim", "strong": "bold"}
_PIPE_WIDTH = 10_000  # so that nothing is folded for grep


def show(outcome: Outcome, as_json: bool) -> None:
    if as_json:
        print(json.dumps(outcome.data, indent=2))
    else:
        console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
        for part in outcome.view:
            if isinstance(part, Table):
                _print_table(console, part)
            elif isinstance(part, str):
                print(part)
            else:
                console.print(_text(part), soft_wrap=True)
    sys.stdout.flush()
    for message in outcome.messages:
        print(message, file=sys.stderr)


def _print_table(console: Console, table: Table) -> None:
    drawn = rich.table.Table(box=None, pad_edge=False, show_header=bool(table.heading))
    for title in table.heading or [""] * max(map(len, table.rows), default=0):
        drawn.add_column(Text(title), overflow="fold")
    for row in table.rows:
        drawn.add_row(*map(_text, row))
    with console.capture() as captured:
        console.print(drawn)
    for line in captured.get().splitlines():
        print(line.rstrip())


def _text(cell: Cell) -> Text:
    text, tone = (cell, None) if isinstance(cell, str) else cell
    return Text(text, _STYLES.get(tone or "", ""))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Drawn only between samples, so that drawing takes no CPU from one."""
    console = Console(stderr=True)
    columns = (
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
    )
    with rich.progress.Progress(
        *columns,
        console=console,
        auto_refresh=False,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("preparing", total=1)
        bar.refresh()
        yield lambda share, name: bar.update(task, completed=share, description=name, refresh=True)
