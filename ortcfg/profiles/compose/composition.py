"""Profiles and overrides, layered and resolved."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ortcfg.errors import Problem
from ortcfg.profiles.compose.document import Document
from ortcfg.profiles.compose.interpolation import resolve
from ortcfg.profiles.compose.repository import ProfileRepository
from ortcfg.profiles.files import ProfileFiles
from ortcfg.settings.areas.rules import is_replacement_key
from ortcfg.settings.catalogue import CATALOGUE, Catalogue
from ortcfg.settings.entries import Entry, check_unknown_key_count, layer


class Composition(NamedTuple):
    written: dict[str, Entry]  # before interpolation
    entries: list[Entry]  # after it, and not yet checked
    problems: list[Problem]
    documents: dict[str, Document]  # every file that was read, by the name of its profile


def compose(
    files: ProfileFiles,
    names: list[str],
    overrides: Sequence[Entry] = (),
    catalogue: Catalogue = CATALOGUE,
) -> Composition:
    """Layer profiles and resolve them. Later wins: parents, the file, later profiles, overrides.

    Args:
        files: Where the profiles are.
        names: The profiles to layer.
        overrides: Entries that win over every file.
        catalogue: The keys that may be set.
    """
    repository = ProfileRepository(files, names)
    from_files = []
    for name in repository.layers():
        # A description is about its own file, so it is neither inherited nor layered.
        keeps_description = names == [name]
        for entry in repository.documents[name].entries:
            if entry.key != "description" or keeps_description:
                from_files.append(entry)
    written = layer([*from_files, *overrides], catalogue)
    check_unknown_key_count(list(written.values()), catalogue)
    resolution = resolve(written)
    problems = [problem for file in repository.documents.values() for problem in file.problems]
    return Composition(
        written,
        list(map(_from_its_folder, resolution.entries)),
        problems + resolution.problems,
        repository.documents,
    )


def _from_its_folder(entry: Entry) -> Entry:
    """A replacement lies beside the profile that names it, wherever the two are copied."""
    key, path, source = entry
    is_a_path = isinstance(path, str) and path.strip() and not path.startswith("~")
    if is_replacement_key(key) and source.line is not None and is_a_path:
        return entry._replace(value=str(Path(source.origin).parent / path))
    return entry
