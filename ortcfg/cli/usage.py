"""The text of --help."""

from collections.abc import Iterable

from ortcfg.cli.declarations import APPLY, VERBS
from ortcfg.cli.verb import COMMON, Verb
from ortcfg.settings.declaration import SettingSpec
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
    words = [verb.name or "[VERB]"]
    if verb.word:
        words.append(f"[{verb.word}]")
    words.append("[KEY=VALUE ...] [FLAG ...]")
    if verb.takes_program:
        words.append("[-- COMMAND ...]")
    arguments = list(_SETTINGS) if verb.takes_settings else []
    common, flags = list(COMMON), list(_FLAGS)
    if verb.stands_in:
        common = [spec for spec in common if spec.key != "format"]
        flags = [row for row in flags if row[0] != "--multirun"]
    arguments += map(_argument_row, (*verb.arguments, *common))

    parts = [f"usage: ortcfg {' '.join(words)}", verb.summary]
    if verb is APPLY:
        parts.append(_section("Verbs", [(other.name, other.summary) for other in VERBS.values()]))
    parts += [_section("Arguments", arguments), _section("Flags", flags)]
    if verb.epilogue:
        parts.append(verb.epilogue)
    return "\n\n".join(parts)


def _argument_row(spec: SettingSpec) -> tuple[str, str]:
    text = spec.help
    if isinstance(spec.kind, Choice) and spec not in COMMON:
        text += f" One of {', '.join(spec.kind.words)}."
    return f"{spec.key.replace('*', 'NAME')}=", text


def _section(title: str, rows: Iterable[tuple[str, str]]) -> str:
    return "\n".join([f"{title}:", *(f"  {name:<24} {text}" for name, text in rows)])
