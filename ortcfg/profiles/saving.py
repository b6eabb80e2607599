"""Settings as the text of a profile file."""

from pathlib import Path

from ortcfg.errors import Problem, ProfileError, Source
from ortcfg.profiles.escaping import escape_interpolations
from ortcfg.profiles.files import MAX_FILE_BYTES
from ortcfg.profiles.nesting import nested
from ortcfg.settings.areas.rules import is_replacement_key
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.values import Settings
from ortcfg.support.dependencies import absolute

_ORIGIN = "the profile to save"


def profile_yaml(settings: Settings, notes: Settings, folder: Path | None) -> str:
    """A file that loads as exactly these values. Raises if it would be too large to load.

    Keys are nested, because a Hydra application cannot override a key that has a dot in it.

    Args:
        settings: What the profile sets.
        notes: What it says about itself. The description comes first, and the others last.
        folder: Where the file will lie, if that is known.
    """
    # Imported late: a program that starts from a composed profile does without PyYAML.
    from ortcfg.profiles.compose.limits import YamlSize
    from ortcfg.profiles.compose.yaml_writing import dump_yaml

    plain_notes = notes.plain()
    heading = {}
    if "description" in plain_notes:
        heading["description"] = plain_notes.pop("description")
    plain = settings.plain()
    for key in filter(is_replacement_key, plain):
        plain[key] = _seen_from(folder, Path(absolute(plain[key])))
    values = escape_interpolations(heading | plain | plain_notes)
    # A variable may hold a secret, so a value that came from one keeps its interpolation.
    for key, entry in (notes.entries | settings.entries).items():
        if entry.source.written:
            values[key] = entry.source.written
    text = dump_yaml(nested(values, CATALOGUE.is_leaf))
    if len(text.encode()) > MAX_FILE_BYTES:
        message = f"larger than the limit of {MAX_FILE_BYTES // 1024} KiB for a profile file"
        raise ProfileError([Problem(message, "Save fewer settings.", Source(_ORIGIN))])
    YamlSize().add(text, _ORIGIN)
    return text


def _seen_from(folder: Path | None, path: Path) -> str:
    """The path from this folder on, if it lies inside. The two can then move together."""
    if folder is not None and path.is_relative_to(absolute(folder)):
        return path.relative_to(absolute(folder)).as_posix()
    return str(path)
