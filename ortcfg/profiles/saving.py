"""Settings as the text of a profile file."""

from ortcfg.errors import Problem, ProfileError, Source
from ortcfg.profiles.escaping import escape_interpolations
from ortcfg.profiles.files import MAX_FILE_BYTES
from ortcfg.profiles.nesting import nested
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.values import Settings

_ORIGIN = "the profile to save"


def profile_yaml(settings: Settings, notes: Settings) -> str:
    """A file that loads as exactly these values. Raises if it would be too large to load.

    Keys are nested, because a Hydra application cannot override a key that has a dot in it.

    Args:
        settings: What the profile sets.
        notes: What it says about itself. The description comes first, and the others last.
    """
    # Imported late: a program that starts from a composed profile does without PyYAML.
    from ortcfg.profiles.compose.limits import YamlSize
    from ortcfg.profiles.compose.yaml_writing import dump_yaml

    plain_notes = notes.plain()
    heading = {}
    if "description" in plain_notes:
        heading["description"] = plain_notes.pop("description")
    values = escape_interpolations(heading | settings.plain() | plain_notes)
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
