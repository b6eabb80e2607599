"""Printing. Users' text is printed as it is, and never read as rich's markup."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rich.progress
import rich.table
from rich.console import Console
from rich.text import Text

from ortcfg.cli.outcome import Cell, Outcome, Table
from ortcfg.cli.streams import say

_STYLES = {"better": "bold green", "worse": "bold red", "quiet": "dim", "strong": "bold"}
_PROGRESS_LINES = 5
_PIPE_WIDTH = 10_000  # In a pipe no line is wrapped, so that grep sees each row whole.


def show(outcome: Outcome, as_json: bool) -> None:
    """Print what a verb returned.

    Args:
        outcome: Its data, its view for people, and its messages for standard error.
        as_json: Whether to print the data in place of the view.
    """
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
    say(outcome.messages)


def _print_table(console: Console, table: Table) -> None:
    drawn = rich.table.Table(box=None, pad_edge=False, show_header=bool(table.heading))
    columns = max(map(len, table.rows), default=0)
    for title in table.heading or [""] * columns:
        drawn.add_column(Text(title), overflow="fold")
    for row in table.rows:
        drawn.add_row(*map(_text, row))
    # rich pads every line to the table's width, so the lines are captured and trimmed.
    with console.capture() as captured:
        console.print(drawn)
    for line in captured.get().splitlines():
        print(line.rstrip())


def _text(cell: Cell) -> Text:
    text, tone = (cell, None) if isinstance(cell, str) else cell
    return Text(text, _STYLES.get(tone or "", ""))


@contextmanager
def progress_bar(in_any_stream: bool = False) -> Iterator[Callable[[float, str], None]]:
    """A function that shows the share done and a name, on a terminal's standard error.

    The bar is redrawn only when that is called, so it takes no CPU during a sample. With
    `in_any_stream`, a standard error that is no terminal gets a line for each fifth.
    """
    console = Console(stderr=True)
    columns = (
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
    )
    bar = rich.progress.Progress(*columns, console=console, auto_refresh=False, transient=True)
    task, steps_shown = bar.add_task("", total=1), set[int]()

    def show_progress(share: float, name: str) -> None:
        step = int(share * _PROGRESS_LINES)
        if console.is_terminal:
            bar.start()  # Until the first call, the terminal is left to a command's own output.
            bar.update(task, completed=share, description=name, refresh=True)
        elif in_any_stream and step not in steps_shown:
            steps_shown.add(step)
            say([f"ortcfg: {min(share, 1):.0%} of the budget: {name}"])

    try:
        yield show_progress
    finally:
        if bar.live.is_started:
            bar.stop()
