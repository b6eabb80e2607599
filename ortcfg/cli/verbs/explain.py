"""`explain`: what a setting does, or which ones a section has."""

from ortcfg.cli.outcome import Cell, Outcome, Table
from ortcfg.cli.request import Request
from ortcfg.errors import ArgumentError
from ortcfg.reports.words import shown
from ortcfg.settings.areas.rules import RULES, spelt_in_full, split_rule_key
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import SettingSpec

_NUMERICS = {"no": "unchanged", "rounding": "may round differently", "yes": "changed"}
_RULE_KEYS = {spec.key: spec for spec in spelt_in_full()}


def explain(request: Request) -> Outcome:
    key, specs = _generic(request.word or ""), CATALOGUE.settings | _RULE_KEYS
    if spec := _RULE_KEYS.get(key) or CATALOGUE.find(key) or CATALOGUE.find(f"{key}.*"):
        return _explain_one(spec)
    if key and not CATALOGUE.is_section(key):
        hint = CATALOGUE.suggest(key) or "'ortcfg explain' lists them all."
        raise ArgumentError(f"There is no setting '{request.word}'. {hint}")
    found = [specs[name] for name in sorted(specs) if not key or name.startswith(f"{key}.")]
    view: list[Cell | Table] = [Table(None, [[spec.key, spec.help] for spec in found])]
    if key.startswith(RULES):
        view.append(f"A rule also takes any setting, as in {RULES}.NAME.cache.enabled.")
    return Outcome({"keys": list(map(_data, found))}, view)


def _generic(key: str) -> str:
    """A rule's own key under the name NAME, and a setting inside a rule as the setting itself."""
    if (parts := split_rule_key(key)) is None:
        return key
    inner = parts[1]
    if inner and CATALOGUE.covers(inner):
        return inner
    return f"{RULES}.NAME.{inner}".rstrip(".")


def _explain_one(spec: SettingSpec) -> Outcome:
    facts = {
        "takes": spec.kind.expected,
        "reaches": spec.route.value,
        "needs": f"ONNX Runtime 1.{spec.since} or later",
        "results": _NUMERICS[spec.numerics],
    }
    if spec.default is not None:
        facts["if unset"] = shown(spec.kind.plain(spec.default))
    if spec.alias:
        facts["also spelt"] = spec.alias
    table = Table(None, [[(name, "quiet"), fact] for name, fact in facts.items()])
    return Outcome(_data(spec), [(spec.key, "strong"), spec.help, table])


def _data(setting: SettingSpec) -> dict[str, str]:
    return {
        "key": setting.key,
        "help": setting.help,
        "expected": setting.kind.expected,
        "route": setting.route.value,
        "since": f"1.{setting.since}",
        "changes_numerics": setting.numerics,
    }
