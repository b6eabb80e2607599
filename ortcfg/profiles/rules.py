"""Rules under `models:`, which give some models settings of their own."""

from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ortcfg.errors import Problem
from ortcfg.model.source import Model
from ortcfg.settings.areas.memory import SHARED_ARENA
from ortcfg.settings.areas.rules import MATCH, PROFILE, REPLACE, RULES, split_rule_key
from ortcfg.settings.areas.threads import OWN_POOL
from ortcfg.settings.conflicts import conflicts
from ortcfg.settings.entries import Entry
from ortcfg.settings.values import Settings
from ortcfg.support.dependencies import absolute, ask
from ortcfg.support.spelling import did_you_mean


class LoadedNames(tuple[str, ...]):
    """The value of a rule's `profile` key, once the settings behind the names are known."""

    settings: Settings


class Rule(NamedTuple):
    name: str
    match: Settings  # under keys such as match.path
    profile: Entry | None
    replace: Entry | None
    own: Settings

    @property
    def is_loaded(self) -> bool:
        return self.profile is None or isinstance(self.profile.value, LoadedNames)

    @property
    def settings(self) -> Settings:
        if self.profile and isinstance(self.profile.value, LoadedNames):
            return self.profile.value.settings.updated(self.own)
        return self.own

    def written_out(self) -> list[Entry]:
        """All that it says under whole keys, with the settings of its profiles for their names."""
        entries = [*self.match.updated(self.settings).entries.values(), self.replace]
        return [e._replace(key=f"{RULES}.{self.name}.{e.key}") for e in entries if e is not None]


def rules_of(settings: Settings) -> list[Rule]:
    """The rules, in the order in which they were first written."""
    by_name: dict[str, list[Entry]] = {}
    for key in settings.keys_under(RULES):
        if parts := split_rule_key(key):
            by_name.setdefault(parts[0], []).append(settings.entries[key]._replace(key=parts[1]))
    rules = []
    for name, entries in by_name.items():
        body = Settings(entries)
        match = body.only(body.keys_under(MATCH))
        own = body.without({*match, PROFILE, REPLACE})
        rules.append(Rule(name, match, body.entries.get(PROFILE), body.entries.get(REPLACE), own))
    return rules


def without_rules(settings: Settings) -> Settings:
    return settings.without(set(settings.keys_under(RULES)))


def with_profiles_written_out(settings: Settings) -> Settings:
    """The same settings, for a process that does not have the files which the rules name."""
    entries = [entry for rule in rules_of(settings) for entry in rule.written_out()]
    return without_rules(settings).updated(Settings(entries))


def settings_for(
    settings: Settings, model: Model | None, callers: Collection[str]
) -> tuple[Settings, list[str]]:
    """The settings for one model, and the names of the rules that matched it."""
    rules = rules_of(settings)
    if not rules:
        return settings, []
    matched = _matching(rules, model, callers) if model else []
    return _applied(without_rules(settings), matched, rules), [rule.name for rule in matched]


def replacement_key(settings: Settings, matched_rules: Sequence[str]) -> str | None:
    """The key of the `replace` that wins among these rules, if any of them has one."""
    keys = [f"{RULES}.{name}.{REPLACE}" for name in matched_rules]
    return next((key for key in reversed(keys) if key in settings), None)


def settled_for(settings: Settings, model: Model, callers: Collection[str]) -> Settings:
    """Settings that give this model what these would, whoever opens it."""
    applied, matched = settings_for(settings, model, callers)
    if key := replacement_key(settings, matched):
        match = {f"{key.removesuffix(REPLACE)}{MATCH}.sha256": model.sha256()}
        return applied.updated(settings.only([key])).changed(match)
    return applied


def each_rule_applied(settings: Settings) -> list[Settings]:
    """For each rule, the settings of a model that only it matches."""
    base, rules = without_rules(settings), rules_of(settings)
    return [_applied(base, [rule], rules) for rule in rules]


def with_overrides_winning(settings: Settings, overrides: Sequence[Entry]) -> Settings:
    """Take from the rules each key that is overridden, unless the rule's own key is too."""
    general = [entry.key for entry in overrides if entry.key.partition(".")[0] != RULES]
    specific = [entry.key for entry in overrides if entry.key not in general]

    def is_overridden(key: str) -> bool:
        """Null on a section overrides every key in it."""
        return any(f"{key}.".startswith(f"{other}.") for other in general)

    losing = {
        f"{RULES}.{rule.name}.{key}"
        for rule in rules_of(settings)
        for key in rule.settings
        if is_overridden(key) and f"{RULES}.{rule.name}.{key}" not in specific
    }
    return with_profiles_written_out(settings).without(losing) if losing else settings


def _applied(base: Settings, matched: list[Rule], rules: list[Rule]) -> Settings:
    """`env.*` comes from all of the rules, so the order in which models open cannot matter."""
    settings = base
    for rule in matched:
        settings = settings.updated(rule.settings)
    process = Settings()
    for rule in rules:
        process = process.updated(rule.settings.only(rule.settings.keys_under("env")))
    # A pool or an arena that only another model's rule asks for exists, but is not for this one.
    stay_out = {}
    for section, key, value in (
        ("env.thread_pool", OWN_POOL, True),
        ("env.arena", SHARED_ARENA, False),
    ):
        if process.keys_under(section) and not settings.keys_under(section) and key not in settings:
            stay_out[key] = value
    return settings.updated(process).changed(stay_out)


def _matching(rules: list[Rule], model: Model, callers: Collection[str]) -> list[Rule]:
    hashes = {"sha256": cache(model.sha256), "weights_sha256": cache(model.weights_sha256)}

    def matches(match: dict[str, str]) -> bool:
        if "path" in match and not _path_matches(match["path"], model):
            return False
        if "opened_by" in match and match["opened_by"] not in callers:
            return False
        # The hashes come last, because they read the whole model.
        wanted = [name for name in hashes if name in match]
        return all((hashes[name]() or "").startswith(match[name].lower()) for name in wanted)

    return [rule for rule in rules if matches(rule.match.under(MATCH))]


def _path_matches(glob: str, model: Model) -> bool:
    if model.path is None:
        return False
    paths = [Path(model.as_given or model.path), model.path, Path(ask("real_path", model.path))]
    if "/" in glob:
        glob = absolute(glob) if glob.startswith("~") else glob.removeprefix("./")
        return any(fnmatchcase(path.as_posix(), glob) for path in paths)
    return any(fnmatchcase(path.name, glob) for path in paths)


def profile_problems(settings: Settings) -> list[Problem]:
    """The conflicts in a profile's own settings, and those that each of its rules would add."""
    base, rules = without_rules(settings), rules_of(settings)
    problems = conflicts(_applied(base, [], rules))
    for rule in rules:
        if not rule.match:
            problems.append(_unmatchable(rule, rules))
        elif rule.is_loaded:
            added = [p for p in conflicts(_applied(base, [rule], rules)) if p not in problems]
            problems += [
                p._replace(message=f"{p.message}, under the rule {rule.name}") for p in added
            ]
    return [*problems, *_contradictions(base, rules)]


def _unmatchable(rule: Rule, rules: list[Rule]) -> Problem:
    first = rule.profile or rule.replace or next(iter(rule.own.entries.values()))
    hint = did_you_mean(rule.name, [other.name for other in rules if other.match])
    remedy = f"{hint} Say which models it is for, as in {RULES}.{rule.name}.{MATCH}: '*.onnx'."
    return Problem("the rule has no match", remedy.strip(), first.source, f"{RULES}.{rule.name}")


def _contradictions(base: Settings, rules: list[Rule]) -> Iterator[Problem]:
    first = dict(base.entries)
    for rule in rules:
        for key in rule.settings.keys_under("env"):
            earlier = first.setdefault(key, rule.settings.entries[key])
            if earlier.value != rule.settings[key]:
                message = (
                    f"the rule {rule.name} contradicts {earlier.value!r} from {earlier.source}, "
                    "and a process has only one environment"
                )
                yield rule.settings.error(key, message, "Give both the same value.")
