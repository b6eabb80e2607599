"""Settings that a recording holds as data."""

from ortcfg.plan.planner.decision import PROGRAM
from ortcfg.settings.areas.rules import split_rule_key
from ortcfg.settings.entries import Entry, check_entries
from ortcfg.settings.values import Settings


def stored_settings(plain: dict[str, object]) -> Settings:
    """These settings, without any that this release does not know."""
    good, _ = check_entries(Entry(key, value, PROGRAM) for key, value in plain.items())
    # A session's rules were applied before it was recorded. One here could load a library unseen.
    return Settings(entry for entry in good if not split_rule_key(entry.key))
