"""The search: screen changes, combine the best, and have the winner confirmed.

Screening picks the luckiest of many, so its figures prove nothing.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Protocol

from ortcfg.measure.rounds import Rounds
from ortcfg.measure.subjects.subject import Candidate
from ortcfg.measure.tuning.changes import Change, describe_change, takes_effect
from ortcfg.measure.tuning.choices import shipped_profiles
from ortcfg.measure.tuning.confirming import (
    CONFIRMING_ROUNDS,
    NOTICEABLE,
    RESERVED_ROUNDS,
    Confirmation,
    Ruling,
)
from ortcfg.measure.tuning.judging import LATENCY_METRICS, Goal, Pairing, is_usable
from ortcfg.measure.workers.processes import OutOfTime
from ortcfg.results.statistics import FEWEST_PAIRS
from ortcfg.settings.areas.process import CACHE
from ortcfg.settings.values import Settings

# The shares of the time by which screening and combining must have ended.
_SCREENING_SHARE, _COMBINING_SHARE = 0.5, 0.72
_SCREENING_BEFORE_VARIANTS = 0.25
_MOST_FOR_CONFIRMING = 0.6
_LEAST_BEFORE_A_PLAY_OFF = 0.25
_SCREENING_ROUNDS, _COMBINING_ROUNDS = 5, 5
_FINALISTS = 3
_LONGEST_SPELT_OUT = 4
# This is lower than the confirmation's, because a needless setting costs less than a false claim.
_COMBINING_CONFIDENCE = 0.9
_WORTH_A_RULE = math.log(1.05)


class Rules(Protocol):
    """The changes that are for one model alone."""

    def refinements(self, change: Change) -> list[Change]:
        """The rules that are worth trying on top of this change."""

    def confined(self, change: Change, is_allowed: Callable[[Settings], bool]) -> Change:
        """The change as rules, for only the models that it is allowed for."""

    def with_matches(self, settings: Settings) -> Settings:
        """These settings, with what says which model each such rule is for."""


class Search:
    """One search from a baseline. Its attributes hold the outcome once `run` has returned."""

    def __init__(
        self,
        rounds: Rounds,
        baseline: Candidate,
        goal: Goal,
        rules: Rules | None = None,
        confirmation: Confirmation | None = None,
    ) -> None:
        self.rounds, self.baseline, self.goal, self._rules = rounds, baseline, goal, rules
        self.confirmation = confirmation or Confirmation(rounds, baseline, goal)
        self.left_out: list[Change] = []  # those whose effect on the outputs could not be seen
        self.tried = {baseline.name: baseline}
        self.untried: list[Change] = []
        self.change: Change = {}  # the best that was found, whether confirmed or not
        # For each variant of a model that was measured: its candidate, and its gain.
        self.variant_gains: dict[str, tuple[Candidate, float]] = {}
        self.improved = False
        self.decided = False  # stays False if time ran out before there was an answer
        # A shipped profile with many settings is easier to read by its name.
        self._short_names = {
            n: each for n, each in shipped_profiles().items() if len(each) > _LONGEST_SPELT_OUT
        }
        self._starts: list[Change] = []
        self._runners_up: list[Change] = []
        self._change_count = 0

    @property
    def winner(self) -> Candidate:
        """The baseline with the best change that was found."""
        return self._candidate(self.change)

    def run(
        self,
        changes: Sequence[Change],
        starts: Sequence[Change] = (),
        variants: Sequence[Sequence[tuple[Change, bool]]] = (),
    ) -> None:
        """Search until the deadline of the rounds.

        Args:
            changes: The changes to try, in their order, as far as there is time.
            starts: Those that come first, and without which there is no answer.
            variants: For each model, the rules that replace it, and whether each may be accepted.
        """
        self._starts = self._comparable(starts)
        self.untried = [*self._starts, *self._comparable(changes)]
        self._change_count = len(self.untried) + sum(map(len, variants)) * FEWEST_PAIRS
        with suppress(OutOfTime):
            while True:
                self._choose(variants)
                if any(start in self.untried for start in self._starts):
                    return
                if self.change and self.confirm() == "open":
                    return
                if self.improved or not self.untried:
                    self.decided = True
                    return
                # The winner was only lucky. Any time that is left goes to the untried changes.
                if not self.rounds.has_time_for(2) or not self._is_usable(self.baseline):
                    return
                variants = ()

    def confirm(self) -> Ruling:
        """Have `change` ruled on. If it is refused for a fault, the next best gets its turn."""
        while True:
            # What a change does to each kind of call may show only in the search's own subject.
            is_unseen = not self._against_baseline(self.change).gains(self.goal.metric)
            is_for_latency = self.goal.metric in LATENCY_METRICS
            if self._is_confirmed_elsewhere and is_unseen and not is_for_latency:
                self.rounds.run_rounds([self.baseline, self.winner], 1)
            ruling = self.confirmation.rule_on(self.winner, may_give_up=bool(self.untried))
            self.improved = ruling == "confirmed"
            self._runners_up = [each for each in self._runners_up if each != self.change]
            seconds_left = self.rounds.deadline - self.rounds.clock()
            can_go_on = (
                self._runners_up and self.confirmation.seconds_for(FEWEST_PAIRS) < seconds_left
            )
            if ruling != "refused" or not can_go_on:
                return "open" if ruling == "refused" and self._runners_up else ruling
            self.change = self._runners_up[0]

    def seconds_needed(self) -> float:
        """About how long a search takes that screens every change, and confirms in full."""
        screening = (1 + self._change_count + _FINALISTS + 1) * self.rounds.sample_seconds
        confirming = self.confirmation.seconds_for(CONFIRMING_ROUNDS)
        return max(screening / _SCREENING_SHARE, confirming / (1 - _SCREENING_SHARE))

    @property
    def _is_confirmed_elsewhere(self) -> bool:
        return self.confirmation.rounds is not self.rounds

    @property
    def _is_the_command_about_as_quick(self) -> bool:
        run_seconds = self.confirmation.rounds.sample_seconds
        return self._is_confirmed_elsewhere and run_seconds <= 2 * self.rounds.sample_seconds

    def _comparable(self, changes: Sequence[Change]) -> list[Change]:
        """The changes, each for only those models whose outputs would show what it does."""
        kept, can_vouch_for = [], self.rounds.subject.can_vouch_for
        for change in changes:
            if can_vouch_for(self._settings_with(change)):
                kept.append(change)
                continue
            self.left_out.append(change)
            if self._rules and (rules := self._rules.confined(change, can_vouch_for)):
                kept.append(rules)
        return kept

    def _candidate(self, change: Change) -> Candidate:
        name = describe_change(change, self._short_names) or self.baseline.name
        if name not in self.tried:
            self.tried[name] = Candidate(name, self._settings_with(change))
        return self.tried[name]

    def _settings_with(self, change: Change) -> Settings:
        settings = self.baseline.settings.without(change).changed(change)
        return self._rules.with_matches(settings) if self._rules else settings

    def _choose(self, variants: Sequence[Sequence[tuple[Change, bool]]]) -> None:
        """Set `change` to the most promising combination of untried changes, if there is one."""
        start = self.rounds.clock()
        seconds = self.rounds.deadline - start
        self.change = {}
        self.confirmation.forget()
        self.rounds.run_round([self.baseline])  # This also shows how long a sample takes.

        def end_of(share: float, part_of_the_rest: float = 1) -> float:
            reserved = self.confirmation.seconds_for(RESERVED_ROUNDS)
            if self._is_confirmed_elsewhere:
                reserved = min(reserved, _MOST_FOR_CONFIRMING * seconds)
            return start + min(seconds * share, (seconds - reserved) * part_of_the_rest)

        until = end_of(_SCREENING_BEFORE_VARIANTS, 0.4) if variants else end_of(_SCREENING_SHARE)
        play_off_seconds = self.confirmation.seconds_for_play_off(_FINALISTS)
        play_off_start = end_of(_COMBINING_SHARE) - play_off_seconds
        has_room = not variants and play_off_start >= start + _LEAST_BEFORE_A_PLAY_OFF * seconds
        has_play_off = has_room and self._is_the_command_about_as_quick
        if has_play_off:
            until = min(until, play_off_start)
        sampled = self._sample_untried(until, must_find_one=not variants)
        finalists = self._narrow_down(sampled, until)
        if has_play_off and len(finalists) > 1:
            finalists = self._ranked_by_the_command(finalists)
        self._runners_up = finalists

        parts, until = finalists[:1], end_of(_COMBINING_SHARE)
        self.change = _joined(parts)
        for alternatives in variants:
            self._try_variants(alternatives, until)
        if not variants or self.change == _joined(parts):
            for addition in finalists[1:]:
                combined = self._with_addition(parts, addition, until)
                if finalists[0] in combined or not has_play_off:
                    parts = combined
            self.change = _joined(parts)
        for change in sampled:
            self._try_free_gain(change, until)
        for rule in self._rules.refinements(self.change) if self._rules else []:
            self._try_rule(rule, until)

    def _sample_untried(self, until: float, must_find_one: bool) -> list[Change]:
        """Give untried changes one sample each, and return those that got one."""
        sampled: list[Change] = []
        while self.untried and self._is_usable(self.baseline) and self.rounds.has_time_for(1):
            # One sample may be luck, so with many changes, the best of them need a second.
            second_round = _FINALISTS + 1 if len(sampled) >= 2 * _FINALISTS else 0
            is_late = not self.rounds.has_time_for(1 + second_round, until)
            # While there is nothing to confirm, there is no reason to keep time for that.
            can_stop = not must_find_one or self._ahead_of_baseline(sampled)
            if is_late and can_stop and self.untried[0] not in self._starts:
                break
            self.rounds.add_to_round(self._candidate(self.untried[0]))
            sampled.append(self.untried.pop(0))
        return sampled

    def _narrow_down(self, changes: list[Change], until: float) -> list[Change]:
        """Drop the worse half before each further round, and return the finalists, best first."""
        for _ in range(_SCREENING_ROUNDS - 1):
            kept = max(_FINALISTS, math.ceil(len(changes) / 2))
            changes = self._ranked(changes)[:kept]
            while len(changes) > _FINALISTS and not self.rounds.has_time_for(
                len(changes) + 1, until
            ):
                changes.pop()
            if not changes or not self.rounds.has_time_for(len(changes) + 1, until):
                break
            self.rounds.run_round([self.baseline, *map(self._candidate, changes)])
        return self._ahead_of_baseline(changes)[:_FINALISTS]

    def _ranked_by_the_command(self, finalists: list[Change]) -> list[Change]:
        """A replay lacks the program's own work, and so may put them in the wrong order."""
        by_name = {self._candidate(change).name: change for change in finalists}
        ranked = self.confirmation.play_off([self.tried[name] for name in by_name])
        return [by_name[candidate.name] for candidate in ranked]

    def _ranked(self, changes: list[Change]) -> list[Change]:
        """The usable changes: those with the fewest faults first, and then by their gain."""

        def rank(change: Change) -> tuple[int, float]:
            return self._faults_of(change), -self._against_baseline(change).gain()

        return sorted((c for c in changes if self._is_usable(self._candidate(c))), key=rank)

    def _ahead_of_baseline(self, changes: list[Change]) -> list[Change]:
        """Those with no fault that either gain, or keep a limit that the baseline breaks."""
        return [
            change
            for change in self._ranked(changes)
            if not self._faults_of(change)
            and (self._against_baseline(change).gain() > NOTICEABLE or self._faults_of({}))
        ]

    def _with_addition(self, parts: list[Change], addition: Change, until: float) -> list[Change]:
        """The parts and the addition, if that beats itself without any one of them."""
        current, larger = _joined(parts), _joined([*parts, addition])
        if addition.keys() & current.keys() or not takes_effect(
            self._settings_with(current), larger
        ):
            return parts
        without_one = [
            [*(other for other in parts if other is not part), addition] for part in parts
        ]
        round_size = len(without_one) + 2
        if not self.rounds.has_time_for(FEWEST_PAIRS * round_size, until):
            return (
                parts  # There would be no verdict, so the time is better left to the confirmation.
            )
        rivals, after = [current, *map(_joined, without_one)], self.rounds.count
        for done in range(_COMBINING_ROUNDS):
            is_losing = done >= 2 and self._pairing(larger, current, after).gain() < 0
            if is_losing or not self.rounds.has_time_for(round_size, until):
                break
            self.rounds.run_round(map(self._candidate, [larger, *rivals]))

        if all(self._wins(larger, rival, after) for rival in rivals):
            return [*parts, addition]
        winners = [others for others in without_one if self._wins(_joined(others), current, after)]
        return winners[-1] if winners else parts

    def _try_free_gain(self, addition: Change, until: float) -> None:
        """Add to `change` what gains in another metric, at no cost to the objective."""
        larger = addition | self.change
        metrics = self._against_baseline(addition).free_gains()
        if not metrics or not self._is_usable(self._candidate(addition)):
            return
        has_already = self._against_baseline(self.change).gain
        is_new = any(
            self._against_baseline(addition).gain(m) > has_already(m) + _WORTH_A_RULE
            for m in metrics
        )
        if not is_new or not takes_effect(self.winner.settings, larger):
            return
        if not self.rounds.has_time_for(2 * FEWEST_PAIRS, until):
            if addition.keys() == {CACHE}:  # It runs the same graph, so the calls stay as they are.
                self.change = larger
            return
        after = self.rounds.count
        for _ in range(FEWEST_PAIRS):
            self.rounds.run_round([self._candidate(larger), self.winner])
            pairing = self._pairing(larger, self.change, after)
            if not self._is_usable(self._candidate(larger)) or all(
                pairing.gain(m) < _WORTH_A_RULE for m in metrics
            ):
                return
        if pairing.free_gains():
            self.change = larger

    def _try_rule(self, rule: Change, until: float) -> None:
        """Add a rule to `change`, if its model is clearly better off with it than without."""
        if not self.rounds.has_time_for(2 * FEWEST_PAIRS, until):
            return
        larger, after = self.change | rule, self.rounds.count
        for _ in range(_COMBINING_ROUNDS):
            if not self.rounds.has_time_for(2, until):
                break
            self.rounds.run_round([self._candidate(larger), self.winner])
            if self._pairing(larger, self.change, after).gain() < _WORTH_A_RULE:
                return
        if self._wins(larger, self.change, after):
            self.change = larger

    def _try_variants(self, alternatives: Sequence[tuple[Change, bool]], until: float) -> None:
        """Measure each variant of one model on top of `change`, and add the best that may be."""
        current, after = self.change, self.rounds.count

        def gain_of(rule: Change) -> float:
            return self._pairing(current | rule, current, after).gain()

        racing = [rule for rule, _ in alternatives]
        for done in range(FEWEST_PAIRS):
            if not racing or not self.rounds.has_time_for(
                len(racing) + 1, until if done else math.inf
            ):
                break
            self.rounds.run_round(
                [self.winner, *(self._candidate(current | rule) for rule in racing)]
            )
            for rule in racing:
                self.variant_gains[describe_change(rule)] = (
                    self._candidate(current | rule),
                    gain_of(rule),
                )
            racing = [rule for rule in racing if gain_of(rule) > -_WORTH_A_RULE]

        good = [
            rule
            for rule, may_be_accepted in alternatives
            if may_be_accepted
            and gain_of(rule) > _WORTH_A_RULE
            and self._is_usable(self._candidate(current | rule))
            and not self._pairing(current | rule, current, after).harms()
            and not self.goal.broken_limits(
                self.rounds.samples[self._candidate(current | rule).name]
            )
        ]
        if good:
            self._runners_up = [current, *self._runners_up] if current else self._runners_up
            self.change = current | max(good, key=gain_of)

    def _is_usable(self, candidate: Candidate) -> bool:
        return is_usable(self.rounds, self.goal, candidate)

    def _faults_of(self, change: Change) -> int:
        """How many limits it breaks, and how many kinds of call it slows where it must not."""
        pairing = self._against_baseline(change)
        return len(self.goal.broken_limits(pairing.ours)) + len(pairing.harms())

    def _pairing(self, ours: Change, rival: Change, after: int) -> Pairing:
        return Pairing(self.rounds, self.goal, self._candidate(ours), self._candidate(rival), after)

    def _against_baseline(self, change: Change) -> Pairing:
        return self._pairing(change, {}, 0)

    def _wins(self, ours: Change, rival: Change, after: int) -> bool:
        is_better = self._pairing(ours, rival, after).wins(_COMBINING_CONFIDENCE)
        return is_better and self._is_usable(self._candidate(ours))


def _joined(parts: Sequence[Change]) -> Change:
    return {key: value for part in parts for key, value in part.items()}
