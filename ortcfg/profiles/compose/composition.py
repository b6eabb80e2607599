"""Profiles and overrides, layered and resolved."""

from collections.abc import Sequence
from typing import NamedTuple

from ortcfg.errors import Problem
from ortcfg.profiles.compose.document import Document
from ortcfg.profiles.compose.interpolation import environment_read_by, resolve
from ortcfg.profiles.compose.repository import ProfileRepository
from ortcfg.profiles.files import ProfileFiles
from ortcfg.settings.catalogue import CATALOGUE, Catalogue
from ortcfg.settings.entries import Entry, layer


class Composition(NamedTuple):
    written: dict[str, Entry]  # before interpolation
    entries: list[Entry]  # after it, and not yet checked
    problems: list[Problem]
    documents: dict[str, Document]

    @property
    def environment(self) -> dict[str, str | None] | None:
        return environment_read_by(self.written)


def compose(
    files: ProfileFiles,
    names: list[str],
    overrides: Sequence[Entry] = (),
    catalogue: Catalogue = CATALOGUE,
) -> Composition:
    """Later wins: parents, the file, later profiles, then overrides."""
    repository = ProfileRepository(files, names)
    layered = [
        entry
        for name in repository.layers()
        for entry in repository.documents[name].entries
        if entry.key != "description" or [name] == names
    ]
    written = layer([*layered, *overrides], catalogue)
    entries, problems = resolve(written)
    in_files = [problem for file in repository.documents.values() for problem in file.problems]
    return Composition(written, entries, in_files + problems, repository.documents)
