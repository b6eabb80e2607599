"""The text of --help."""

from collections.abc import Iterable

from ortcfg.cli.verb import COMMON, Verb
from ortcfg.cli.verbs import APPLY, VERBS
from ortcfg.settings.kinds import Choice

_SETTINGS = (
    ("+profile=NAME", "A profile, or several as [a,b], where the later ones win."),
    ("KEY=VALUE", "Overrides a setting. 'ortcfg explain' lists them."),
)
_FLAGS = (
    ("--config-dir DIR", "Your profiles are DIR/profile/NAME.yaml. Also ORTCFG_CONFIG_DIR."),
    ("--cfg job|hydra|all", "Print the composed config. Takes --resolve and --package."),
    ("--multirun", "Run one job for each combination of KEY=a,b,c."),
    ("--version, --help", "After a verb, --help describes its arguments."),
)


def help_for(verb: Verb) -> str:
    arguments = [
        (
            f"{setting.key.replace('*', 'NAME')}=",
            setting.help + f" One of {', '.join(setting.kind.words)}."
            if isinstance(setting.kind, Choice) and setting not in COMMON
            else setting.help,
        )
        for setting in (*verb.arguments, *COMMON)
    ]
    words = [verb.name or "[VERB]", *([f"[{verb.word}]"] if verb.word else [])]
    parts = [
        f"usage: ortcfg {' '.join(words)} [KEY=VALUE ...] [FLAG ...]",
        verb.summary,
        _section("Arguments", [*_SETTINGS * verb.takes_settings, *arguments]),
        _section("Flags", _FLAGS),
    ]
    if verb is APPLY:
        parts.insert(2, _section("Verbs", [(v.name, v.summary) for v in VERBS.values()]))
    return "\n\n".join(parts)


def _section(title: str, rows: Iterable[tuple[str, str]]) -> str:
    return "\n".join([f"{title}:", *(f"  {name:<24} {text}" for name, text in rows)])
