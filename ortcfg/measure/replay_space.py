"""The changes that `tune` may try on a recording: for all of its models, and then for one."""

import glob
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ortcfg.machine.cpus import cpus_here
from ortcfg.measure.script import Script, Seat
from ortcfg.measure.space import Change, changes_to_try, takes_effect
from ortcfg.plan.planner.deciding import decide
from ortcfg.plan.planner.decision import PROGRAM, profile_keys
from ortcfg.profiles.resolved import Resolved
from ortcfg.profiles.rules import rules_of
from ortcfg.recording.facts import facts_of
from ortcfg.settings.areas.memory import ARENA
from ortcfg.settings.areas.process import CACHE, HUGE_PAGES
from ortcfg.settings.areas.rules import MATCH, RULES
from ortcfg.settings.areas.threads import INTRA_THREADS, STOP_SPINNING
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.kinds import AUTO
from ortcfg.settings.thread_counts import auto_threads
from ortcfg.settings.values import Settings

_MODELS_WITH_RULES = 3  # the costliest
_HASH_DIGITS = 12
_CALL_METRICS = ("mean", "p95", "cpu")  # A replay's samples are slow, so the cache is not tried.


class ReplaySpace:
    def __init__(self, script: Script, baseline: Settings) -> None:
        """The space for this script, from this baseline."""
        self._script, self._baseline = script, baseline
        self._seats = [seat for seat in script.seats if not seat.setup.names_profile]
        self._setups = script.recording.setups
        self._cores = max(auto_threads(cpus_here()).number // script.processes, 1)
        self._rule_names: dict[int, str] = {}
        self._tried_keys: set[str] = set()
        taken = {rule.name for rule in rules_of(baseline)}
        for model, use in enumerate(script.uses):
            name = use.setup.opened_by if use.setup.path is None else use.name.removesuffix(".onnx")
            name = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")
            if not name[:1].isalpha() or name in taken:
                name = f"model_{model + 1}_{name}".rstrip("_")
            taken.add(name)
            self._rule_names[model] = name

    def changes(self, metric: str, arguments: Settings, space: Mapping[str, Any]) -> list[Change]:
        """Each change that alters some model, with the arguments of `changes_to_try`."""
        arguments = arguments.changed({"workload.processes": self._script.processes})
        changes: list[Change] = []
        for seat in self._seats:
            current = self._in_effect(seat, self._baseline)
            own = changes_to_try(current, metric, arguments, space, {}, is_launched=True)
            may_change_threads = INTRA_THREADS in arguments.get("only", [INTRA_THREADS])
            # `auto` never raises a program's own count, so that takes a number.
            if may_change_threads and current.get(INTRA_THREADS, 0) in range(1, self._cores):
                own.append({INTRA_THREADS: self._cores})
            changes += [c for c in own if c not in changes and self._is_useful(seat, current, c)]
        may_gain_from_cache = metric not in _CALL_METRICS or arguments.keys_under("limits")
        if not may_gain_from_cache and "only" not in arguments and not space:
            changes = [change for change in changes if CACHE not in change]
        self._tried_keys = {key for change in changes for key in change}
        # What goes against a program's own choice comes first: it was rarely made for this work.
        chosen = {key for seat in self._seats for key in seat.setup.own_settings}
        changes.sort(key=lambda change: not change.keys() & chosen - {"providers"})
        return [*self._pairs(changes), *changes]

    def confined(self, change: Change, is_allowed: Callable[[Settings], bool]) -> Change:
        """The change as rules, for only the called models that it alters and is allowed for."""
        rules: Change = {}
        for seat in self._seats:
            current = self._in_effect(seat, self._baseline)
            alters = any(current.effective(key) != value for key, value in change.items())
            if alters and seat.model in self._script.called_models:
                rule = self._rule_for(seat.model, change)
                if is_allowed(self.with_matches(self._baseline.changed(rule))):
                    rules |= rule
        return rules

    def _rule_for(self, model: int, change: Change) -> Change:
        return {f"{RULES}.{self._rule_names[model]}.{key}": value for key, value in change.items()}

    def _pairs(self, changes: list[Change]) -> list[Change]:
        """Changes to try as one, because slow samples may leave no time to combine them.

        A program with no arena pays page faults in every call, and meanwhile the pools of its other
        models spin. Curing either alone often gains too little to stand out from the noise.
        """
        parts: list[Change] = [{HUGE_PAGES: True}, {STOP_SPINNING: True}]
        lacks_an_arena = any(
            not self._in_effect(seat, self._baseline).effective(ARENA) for seat in self._seats
        )
        if lacks_an_arena and len(self._seats) > 1 and all(part in changes for part in parts):
            return [parts[0] | parts[1]]
        return []

    def refinements(self, change: Change) -> list[Change]:
        """Rules to try on top of this change: another thread count, or its key taken back."""
        if len({seat.model for seat in self._seats}) < 2:
            return []
        seats = {
            seat.model: seat for seat in self._seats if seat.model in self._script.called_models
        }
        found = []
        for model in sorted(seats)[:_MODELS_WITH_RULES]:
            before = self._in_effect(seats[model], self._baseline)
            now = self._in_effect(seats[model], self._baseline.changed(change))
            options: list[Change] = []
            if INTRA_THREADS in self._tried_keys and self._cores > 1:
                options.append({INTRA_THREADS: self._cores if now.get(INTRA_THREADS) == 1 else 1})
            for key in change:
                if key != INTRA_THREADS and not key.startswith(("env.", f"{RULES}.")):
                    earlier = _value_to_restore(before, key)
                    if earlier is not None and CATALOGUE[key].scope == "session":
                        options.append({key: earlier})
            for option in options:
                if takes_effect(now, option) and self._is_useful(seats[model], now, option):
                    found.append(self._rule_for(model, option))
        return found

    def with_matches(self, settings: Settings) -> Settings:
        """These settings, with a match for each rule that `refinements` or `confined` made."""
        matches: dict[str, str] = {}
        for model, name in self._rule_names.items():
            if settings.keys_under(f"{RULES}.{name}"):
                key, value = self._match_for(model)
                matches[f"{RULES}.{name}.{MATCH}.{key}"] = value
        return settings.changed(matches)

    def _match_for(self, model: int) -> tuple[str, str]:
        """What tells a model from the others, and is likeliest to hold on another machine."""
        setup = self._script.uses[model].setup
        # A model that only an idle process opened has no seat, and must not match either.
        others = [other for other in self._setups if other.model_key != setup.model_key]
        names = {Path(other.path).name for other in others if other.path}
        if setup.path and Path(setup.path).name not in names and "${" not in setup.path:
            return "path", glob.escape(Path(setup.path).name)
        is_alone = not any(setup.opened_by in other.callers for other in others)
        if is_alone and re.fullmatch(r"\w+(\.\w+)*", setup.opened_by):
            return "opened_by", setup.opened_by
        return "sha256", self._script.models[model].sha256()[:_HASH_DIGITS]

    def _in_effect(self, seat: Seat, profile: Settings) -> Settings:
        """The settings that this seat's session would have, with `auto` not yet counted."""
        facts = facts_of(seat.setup, self._script.models[seat.model])
        decision = decide(Resolved(None, profile), facts)
        automatic = decision.threads.keys() & profile_keys(decision.settings)
        return decision.settings.changed(dict.fromkeys(automatic, AUTO))

    def _is_useful(self, seat: Seat, current: Settings, change: Change) -> bool:
        if CACHE in change and seat.setup.why_not_cached:
            return False
        if INTRA_THREADS not in change:
            return True
        if seat.is_inherited:
            return False  # It runs on one thread, whatever it was opened with.
        threads = current.get(INTRA_THREADS) or max(
            process.start.default_threads for process in self._script.recording.processes
        )
        return change[INTRA_THREADS] != AUTO or (
            threads != AUTO and threads > auto_threads(cpus_here()).number
        )


def _value_to_restore(settings: Settings, key: str) -> Any:
    """The key's value for a rule, or None. A profile is shared, so it gets no program's secret."""
    if key in settings and settings.entries[key].source == PROGRAM:
        if key == "providers":
            # The merge gives each provider the program's own options again.
            return tuple(provider._replace(options=()) for provider in settings[key])
        if key.startswith("unchecked."):
            return None
    return settings.effective(key)
