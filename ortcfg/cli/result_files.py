"""Writing the files of a measurement, where a failure must not lose what took minutes to get."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from ortcfg.cli.outputs import may_overwrite
from ortcfg.cli.request import Request
from ortcfg.support.files import StrPath, write_text


class Save(Protocol):
    def __call__(self, path: StrPath, *, overwrite: bool) -> object:
        """Write a file, and replace one that exists only if `overwrite` is set."""


def text_saver(make_text: Callable[[], str]) -> Save:
    """A function that saves the text, which is made only then."""
    return lambda path, *, overwrite: write_text(path, make_text(), overwrite)


class ResultFiles:
    """Writes each file, and keeps a sentence on it in `written` or in `errors`."""

    def __init__(self, request: Request) -> None:
        self.written: list[str] = []
        self.errors: list[str] = []
        self._overwrite = may_overwrite(request)

    def write(self, path: str | None, save: Save) -> None:
        """Write a file, or failing that, a copy under another name.

        Args:
            path: Where the user wants it. None means that it was not asked for.
            save: Writes it.
        """
        if path is None:
            return
        try:
            save(path, overwrite=self._overwrite)
        except OSError as error:
            spare = _save_elsewhere(Path(path), save)
            self.errors.append(f"{error} Wrote {spare} instead." if spare else str(error))
        else:
            self.written.append(f"Wrote {path}.")


def _save_elsewhere(wanted: Path, save: Save) -> Path | None:
    name = f"{wanted.stem}-{os.urandom(4).hex()}{wanted.suffix}"
    for folder in (wanted.parent, Path(tempfile.gettempdir())):
        with suppress(OSError):
            save(folder / name, overwrite=False)
            return folder / name
    return None
