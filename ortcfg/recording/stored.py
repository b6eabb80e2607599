"""Settings and options that a recording holds as data."""

from ortcfg.errors import Source
from ortcfg.plan.facts import ProgramOptions
from ortcfg.plan.planner.program import ADD_ENTRY
from ortcfg.recording.layout import REPEATABLE_METHODS, Options
from ortcfg.settings.areas.rules import split_rule_key
from ortcfg.settings.entries import Entry, check_entries
from ortcfg.settings.values import Settings


def stored_settings(plain: dict[str, object]) -> Settings:
    """These settings, without any that this release does not know."""
    good, _ = check_entries(Entry(key, value, Source("recording")) for key, value in plain.items())
    # A session's rules were applied before it was recorded. One here could load a library unseen.
    return Settings(entry for entry in good if not split_rule_key(entry.key))


def stored_options(program: ProgramOptions) -> Options:
    return Options(
        attributes=program.attributes,
        entries={call[1]: call[2] for call in program.calls if call[0] == ADD_ENTRY},
        calls=[list(call) for call in program.calls if call[0] in REPEATABLE_METHODS],
        not_kept=sorted({call[0] for call in program.calls if len(call) == 1}),
        providers=program.providers,
        disabled_optimizers=list(program.disabled_optimizers),
    )
