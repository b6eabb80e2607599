"""Composing through the store, as Python does with bytecode, so that few starts load Hydra."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ortcfg.cache.place import cache_folder
from ortcfg.cache.records import remembered
from ortcfg.errors import Problem, Source
from ortcfg.profiles.files import ProfileFiles
from ortcfg.settings.catalogue import CATALOGUE, Catalogue
from ortcfg.settings.entries import Entry
from ortcfg.support.dependencies import expire
from ortcfg.support.forking import import_logging

if TYPE_CHECKING:
    from ortcfg.profiles.compose.composition import Composition


def composed_entries(
    files: ProfileFiles, names: Sequence[str], overrides: Sequence[Entry] = ()
) -> tuple[list[Entry], list[Problem]]:
    """The layered and resolved entries of these files, not yet checked."""
    if not names and not overrides:
        return [], []
    problems: list[Problem] = []

    def compose() -> tuple[list[Entry], list[str]]:
        composition = compose_anew(files, names, overrides)
        if composition.problems:
            problems.extend(composition.problems)
            expire()
        return composition.entries, list(composition.documents)

    key = "profile", list(map(str, files.folders)), names, overrides
    rows, names_read = remembered(cache_folder(), key, compose)
    for name in names_read:
        files.find(name)  # This tells a command which files its outputs must leave alone.
    return _entries(rows), problems


def compose_anew(
    files: ProfileFiles,
    names: Sequence[str],
    overrides: Sequence[Entry] = (),
    catalogue: Catalogue = CATALOGUE,
) -> "Composition":
    import_logging()  # Hydra would import it in a way that can block a waiting fork.
    from ortcfg.profiles.compose.composition import compose

    return compose(files, list(names), overrides, catalogue)


def parsed_overrides(lines: Sequence[str], catalogue: Catalogue) -> tuple[list[str], list[Entry]]:
    """The profiles that these overrides select, and the entries that they set."""
    if not lines:
        return [], []

    def parse() -> tuple[list[str] | None, list[Entry]]:
        import_logging()
        from ortcfg.profiles.compose.overrides import read_overrides

        return read_overrides(lines, catalogue)

    names, rows = remembered(cache_folder(), ("overrides", lines, list(catalogue.settings)), parse)
    return names or [], _entries(rows)


def _entries(rows: list[Any]) -> list[Entry]:
    return [Entry(key, value, Source(*source)) for key, value, source in rows]
