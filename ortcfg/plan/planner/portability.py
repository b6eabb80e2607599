"""Keeping a saved model right on every kind of CPU."""

from ortcfg.settings.areas.graph import LEVEL
from ortcfg.settings.areas.model_files import SAVED_MODEL
from ortcfg.settings.values import Settings


def with_portable_level(settings: Settings) -> Settings:
    """Above `extended`, weights are laid out for this CPU's vectors. That takes a named level."""
    if SAVED_MODEL in settings and LEVEL not in settings:
        return settings.changed({LEVEL: "extended"})
    return settings
