"""The changes that `tune` may try on a subject: for all of its models, and then for one."""

import glob
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ortcfg.errors import ProfileError
from ortcfg.machine.cpus import cpus_here
from ortcfg.measure.subjects.subject import Subject
from ortcfg.measure.tuning.changes import POOL_KEYS, Change, takes_effect
from ortcfg.measure.tuning.choices import shipped_changes, single_changes
from ortcfg.plan.facts import Facts
from ortcfg.plan.planner.deciding import decide, settle
from ortcfg.plan.planner.decision import PROGRAM, profile_keys
from ortcfg.profiles.loading import load_profile
from ortcfg.profiles.resolved import Resolved
from ortcfg.profiles.rules import rules_of
from ortcfg.settings.areas.process import CACHE, WORKERS
from ortcfg.settings.areas.rules import MATCH, REPLACE, RULES
from ortcfg.settings.areas.threads import INTRA_THREADS
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.kinds import AUTO
from ortcfg.settings.thread_counts import auto_threads
from ortcfg.settings.values import Settings

_MODELS_WITH_RULES = 3  # the costliest
_HASH_DIGITS = 12


class Space:
    """Models are known by their positions in `models`."""

    def __init__(self, subject: Subject, baseline: Settings, arguments: Settings) -> None:
        self._subject, self._baseline, self._arguments = subject, baseline, arguments
        self.models = subject.models()
        self._cores = max(auto_threads(cpus_here()).number // subject.processes, 1)
        self._rule_names: list[str] = []
        taken = {rule.name for rule in rules_of(baseline)}
        for number, each in enumerate(self.models):
            name = each.name.removesuffix(".onnx") if each.model.path else each.opened_by or ""
            name = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")
            if not name[:1].isalpha() or name in taken:
                name = f"model_{number + 1}_{name}".rstrip("_")
            taken.add(name)
            self._rule_names.append(name)
        self._matches: dict[tuple[int, bool], Change] = {}

    def changes(self, metric: str, asked: Sequence[Change]) -> tuple[list[Change], list[Change]]:
        """Those to start from, and the further ones. No two have the same effect.

        The starts are the user's own values, the remedies of the findings and the shipped profiles.
        """
        subject = self._subject
        remedies = [dict(load_profile([], overrides)) for overrides in subject.remedies()]
        if len(remedies) > 1:
            remedies.insert(0, {key: value for remedy in remedies for key, value in remedy.items()})
        starts = [*remedies, *shipped_changes(metric, subject.processes)]
        if metric == "startup":
            starts.insert(0, {CACHE: True})
        singles: list[Change] = []
        for facts in (facts for each in self.models for facts in each.openings):
            current = self._in_effect(facts, self._baseline)
            singles += single_changes(
                current, metric, self._arguments, subject.processes, subject.is_launched
            )
        singles = [
            each for each in singles if not any(each.keys() == other.keys() for other in asked)
        ]

        # What the user asked for is always tried, so that a mistake in it is reported.
        first = self._allowed(asked)
        if self._arguments.get("fix_shapes"):
            sizes = subject.fixable_sizes
            first += filter(
                None, [{f"free_dimensions.{n}": size for n, size in sizes.items() if size}]
            )
        seen = [self._effect_of({})]
        starts, singles = (self._new(self._allowed(each), seen) for each in (starts, singles))
        return [*first, *starts], singles

    def rule_for(self, model: int, change: Change) -> Change:
        return {f"{RULES}.{self._rule_names[model]}.{key}": value for key, value in change.items()}

    def rule_name(self, model: int) -> str:
        return self._rule_names[model]

    def confined(self, change: Change, is_allowed: Callable[[Settings], bool]) -> Change:
        """The change as rules, for only the called models that it alters and is allowed for."""
        rules: Change = {}
        for number, each in enumerate(self.models):
            currents = (self._in_effect(facts, self._baseline) for facts in each.openings)
            if each.share and any(
                now.effective(k) != v for now in currents for k, v in change.items()
            ):
                rule = self.rule_for(number, change)
                if is_allowed(self.with_matches(self._baseline.changed(rule))):
                    rules |= rule
        return rules

    def refinements(self, change: Change) -> list[Change]:
        """Rules to try on top of this change: another thread count, or its key taken back."""
        reached = [number for number, each in enumerate(self.models) if each.openings]
        if len(reached) < 2:
            return []
        found, settings = [], self.with_matches(self._baseline.changed(change))
        for model in [number for number in reached if self.models[number].share][
            :_MODELS_WITH_RULES
        ]:
            facts = self.models[model].openings[0]
            before, now = self._in_effect(facts, self._baseline), self._in_effect(facts, settings)
            options: list[Change] = []
            if self._allowed([{INTRA_THREADS: 1}]) and self._cores > 1:
                options.append({INTRA_THREADS: self._cores if now.get(INTRA_THREADS) == 1 else 1})
            for key in change:
                if key != INTRA_THREADS and not key.startswith(("env.", f"{RULES}.")):
                    earlier = _value_to_restore(before, key)
                    if earlier is not None and CATALOGUE[key].scope == "session":
                        options.append({key: earlier})
            found += [self.rule_for(model, each) for each in options if takes_effect(now, each)]
        return found

    def with_matches(self, settings: Settings) -> Settings:
        """These settings, with a match for each rule that `rule_for` has made."""
        matches: Change = {}
        for model, name in enumerate(self._rule_names):
            if settings.keys_under(f"{RULES}.{name}"):
                key = model, f"{RULES}.{name}.{REPLACE}" in settings
                if key not in self._matches:
                    self._matches[key] = self._match_for(*key)
                matches |= self.rule_for(
                    model, {f"{MATCH}.{k}": v for k, v in self._matches[key].items()}
                )
        return settings.changed(matches)

    def _match_for(self, model: int, is_replaced: bool) -> Change:
        """What tells a model from the others, and is likeliest to hold on another machine."""
        own, others = self.models[model], [e for n, e in enumerate(self.models) if n != model]
        path = own.model.path
        # A replacement must not outlive the very weights that it was made from.
        if not is_replaced:
            names = {each.model.path.name for each in others if each.model.path}
            if path and path.name not in names and "${" not in path.name:
                return {"path": glob.escape(path.name)}
            callers = {name for each in others for facts in each.openings for name in facts.callers}
            if own.opened_by not in callers and re.fullmatch(r"\w+(\.\w+)*", own.opened_by or ""):
                return {"opened_by": own.opened_by}
        hashes = {"sha256": own.model.sha256(), "weights_sha256": own.model.weights_sha256()}
        return {key: digits[:_HASH_DIGITS] for key, digits in hashes.items() if digits}

    def _allowed(self, changes: Iterable[Change]) -> list[Change]:
        only = self._arguments.get("only")
        return [each for each in changes if only is None or each.keys() <= set(only)]

    def _new(self, changes: Iterable[Change], seen: list[object]) -> list[Change]:
        """Those whose effect is not among the `seen`, to which it is added."""
        found = []
        for change in changes:
            if (effect := self._effect_of(change)) is not None and effect not in seen:
                seen.append(effect)
                found.append(change)
        return found

    def _effect_of(self, change: Change) -> object:
        """What each session would get, without what changes nothing. None if it cannot open."""
        profile, effects = Resolved(None, self._baseline.changed(change)), []
        for each in self.models:
            for facts in each.openings:
                try:
                    settings = settle(profile, facts, strict=facts.program is None).settings
                except ProfileError:
                    return None
                values = {
                    k: v for k, v in settings.items() if v != CATALOGUE[k].default and k != WORKERS
                }
                values[INTRA_THREADS] = values.get(INTRA_THREADS) or each.default_threads
                if values[INTRA_THREADS] == 1:
                    values = {k: v for k, v in values.items() if not k.startswith(POOL_KEYS)}
                effects.append(values)
        return effects

    def _in_effect(self, facts: Facts, profile: Settings) -> Settings:
        """The settings that this opening would have, with `auto` not yet counted."""
        decision = decide(Resolved(None, profile), facts)
        automatic = decision.threads.keys() & profile_keys(decision.settings)
        return decision.settings.changed(dict.fromkeys(automatic, AUTO))


def _value_to_restore(settings: Settings, key: str) -> Any:
    """The key's value for a rule, or None. A profile is shared, so it gets no program's secret."""
    if key in settings and settings.entries[key].source == PROGRAM:
        if key == "providers":
            # The merge gives each provider the program's own options again.
            return tuple(provider._replace(options=()) for provider in settings[key])
        if key.startswith("unchecked."):
            return None
    return settings.effective(key)
