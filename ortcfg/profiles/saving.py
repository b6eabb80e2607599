"""Settings as the text of a profile file."""

from ortcfg.profiles.escaping import escape_interpolations
from ortcfg.settings.values import Settings


def profile_yaml(settings: Settings, notes: Settings) -> str:
    import yaml  # Imported late: a start from a composed profile does without it.

    plain_notes = notes.plain()
    heading = {}
    if "description" in plain_notes:
        heading["description"] = plain_notes.pop("description")
    document = escape_interpolations(heading | settings.plain() | plain_notes)
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True, width=100)
