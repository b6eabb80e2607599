"""The search: screen single changes, combine the best, and confirm on fresh samples.

Screening picks the luckiest of many, so its figures prove nothing. Only the confirmation, a
comparison on samples that had no part in the choice, decides whether anything was gained.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from statistics import fmean
from typing import NamedTuple, Protocol

from ortcfg.measure.lab import Candidate, Lab, OutOfTime
from ortcfg.measure.metrics import METRICS, Sample
from ortcfg.measure.space import Change, describe_change, takes_effect
from ortcfg.measure.statistics import (
    CONFIDENCE,
    FEWEST_PAIRS,
    SMALLEST_EFFECT,
    estimate,
    log_ratios,
    median_of,
)
from ortcfg.settings.values import Settings

# The shares of the time by which screening and combining must have ended.
_SCREENING_SHARE, _COMBINING_SHARE = 0.5, 0.72
_SCREENING_ROUNDS, _COMBINING_ROUNDS, _CONFIRMING_ROUNDS = 5, 5, 15
# Time is kept for this many rounds of confirmation. With fewer, even a large gain is often missed.
_RESERVED_ROUNDS = 6
_FINALISTS = 3
# This is lower than the confirmation's, because a needless setting costs less than a false claim.
_COMBINING_CONFIDENCE = 0.9
# A confirmation that the budget cut short is undecided while it points to a gain this large.
_WORTH_MORE_TIME = math.log(1.1)
_WORTH_A_RULE = math.log(1.05)
_NOTICEABLE = math.log(SMALLEST_EFFECT)


class Goal(NamedTuple):
    metric: str  # to improve
    limits: Mapping[str, float]  # on the medians of other metrics
    tolerance: float  # for the outputs

    def broken_limits(self, samples: Sequence[Sample]) -> list[str]:
        """The metrics whose limits these samples break."""
        broken = []
        for metric, limit in self.limits.items():
            value = median_of(samples, metric)
            is_kept = value >= limit if METRICS[metric].higher_is_better else value <= limit
            if not is_kept:
                broken.append(metric)
        return broken


class Rules(Protocol):
    """Where there are several models: the changes that are for one of them alone."""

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
        lab: Lab,
        baseline: Candidate,
        goal: Goal,
        rules: Rules | None = None,
        can_vouch_for: Callable[[Settings], bool] = lambda settings: True,
    ) -> None:
        """`can_vouch_for` says whether the comparison would see all that some settings change."""
        self.lab, self.baseline, self.goal = lab, baseline, goal
        self._rules, self._can_vouch_for = rules, can_vouch_for
        self.left_out: list[Change] = []  # those whose effect on the outputs could not be seen
        self.tried = {baseline.name: baseline}
        self.untried: list[Change] = []
        self.change: Change = {}  # the best that was found, whether confirmed or not
        self.confirmed_after: int | None = None  # the last round before its confirmation
        self.improved = False
        self.decided = False  # stays False if time ran out before there was an answer
        self._change_count = 0

    @property
    def winner(self) -> Candidate:
        """The baseline with the best change that was found."""
        return self._candidate(self.change)

    def run(self, changes: Sequence[Change]) -> None:
        """Search among these single changes, in their order, until the lab's deadline."""
        for change in changes:
            if self._can_vouch_for(self._settings_with(change)):
                self.untried.append(change)
                continue
            self.left_out.append(change)
            if self._rules and (rules := self._rules.confined(change, self._can_vouch_for)):
                self.untried.append(rules)
        self._change_count = len(self.untried)
        with suppress(OutOfTime):
            while True:
                self._choose()
                if self.change and not self._confirm():
                    return
                if self.improved or not self.untried:
                    self.decided = True
                    return
                # The winner was only lucky. Any time that is left goes to the untried changes.
                if not self.lab.has_time_for(2) or not self._is_usable(self.baseline):
                    return

    def seconds_needed(self) -> float:
        """About how long a search takes that screens every change, and confirms in full."""
        screening = 1 + self._change_count + (_FINALISTS + 1)
        confirming = 2 * _CONFIRMING_ROUNDS
        samples = max(screening / _SCREENING_SHARE, confirming / (1 - _SCREENING_SHARE))
        return samples * self.lab.sample_seconds

    def _candidate(self, change: Change) -> Candidate:
        name = describe_change(change) or self.baseline.name
        if name not in self.tried:
            self.tried[name] = Candidate(name, self._settings_with(change))
        return self.tried[name]

    def _settings_with(self, change: Change) -> Settings:
        settings = self.baseline.settings.without(change).changed(change)
        return self._rules.with_matches(settings) if self._rules else settings

    def _choose(self) -> None:
        """Set `change` to the most promising combination of untried changes, if there is one."""
        start = self.lab.clock()

        def end_of(share: float) -> float:
            reserved = 2 * _RESERVED_ROUNDS * self.lab.sample_seconds
            return min(start + (self.lab.deadline - start) * share, self.lab.deadline - reserved)

        self.change, self.confirmed_after = {}, None
        self.lab.run_round([self.baseline])  # This also shows how long a sample takes.
        until = end_of(_SCREENING_SHARE)
        finalists = self._narrow_down(self._sample_untried(until), until)
        if finalists:
            self.change = finalists[0]
        for addition in finalists[1:]:
            self._try_adding(addition, end_of(_COMBINING_SHARE))
        for rule in self._rules.refinements(self.change) if self._rules else []:
            self._try_rule(rule, end_of(_COMBINING_SHARE))

    def _sample_untried(self, until: float) -> list[Change]:
        """Give untried changes one sample each, and return those that got one."""
        sampled: list[Change] = []
        while self.untried and self._is_usable(self.baseline) and self.lab.has_time_for(1):
            # One sample may be luck, so with many changes, the best of them need a second.
            second_round = _FINALISTS + 1 if len(sampled) >= 2 * _FINALISTS else 0
            is_late = not self.lab.has_time_for(1 + second_round, until)
            # While there is nothing to confirm, there is no reason to keep time for that.
            if is_late and self._ahead_of_baseline(sampled):
                break
            self.lab.add_to_round(self._candidate(self.untried[0]))
            sampled.append(self.untried.pop(0))
        return sampled

    def _narrow_down(self, changes: list[Change], until: float) -> list[Change]:
        """Drop the worse half before each further round, and return the finalists, best first."""
        for _ in range(_SCREENING_ROUNDS - 1):
            kept = max(_FINALISTS, math.ceil(len(changes) / 2))
            changes = self._ranked(changes)[:kept]
            while len(changes) > _FINALISTS and not self.lab.has_time_for(len(changes) + 1, until):
                changes.pop()
            if not changes or not self.lab.has_time_for(len(changes) + 1, until):
                break
            self.lab.run_round([self.baseline, *map(self._candidate, changes)])
        return self._ahead_of_baseline(changes)[:_FINALISTS]

    def _ranked(self, changes: list[Change]) -> list[Change]:
        """The usable changes: those that break the fewest limits first, and then by their gain."""

        def rank(change: Change) -> tuple[int, float]:
            candidate = self._candidate(change)
            return len(self._broken_limits(candidate)), -self._gain(candidate, self.baseline, 0)

        return sorted((c for c in changes if self._is_usable(self._candidate(c))), key=rank)

    def _ahead_of_baseline(self, changes: list[Change]) -> list[Change]:
        """Those that keep the limits, and either gain or keep a limit that the baseline breaks."""
        ahead = []
        for change in self._ranked(changes):
            candidate = self._candidate(change)
            gains = self._gain(candidate, self.baseline, 0) > _NOTICEABLE
            if not self._broken_limits(candidate) and (gains or self._broken_limits(self.baseline)):
                ahead.append(change)
        return ahead

    def _try_adding(self, addition: Change, until: float) -> None:
        """Add to `change`, if the combination beats itself without any one of its settings."""
        larger = self.change | addition
        if addition.keys() & self.change.keys() or not takes_effect(self.winner.settings, larger):
            return
        without_one = [{k: v for k, v in larger.items() if k != key} for key in self.change]
        round_size = len(without_one) + 2
        if not self.lab.has_time_for(FEWEST_PAIRS * round_size, until):
            return  # There would be no verdict, so the time is better left to the confirmation.
        combined, current = self._candidate(larger), self.winner
        rivals = [current, *map(self._candidate, without_one)]
        after = self.lab.rounds
        for done in range(_COMBINING_ROUNDS):
            is_losing = done >= 2 and self._gain(combined, current, after) < 0
            if is_losing or not self.lab.has_time_for(round_size, until):
                break
            self.lab.run_round([combined, *rivals])
        if all(self._wins(combined, rival, after, _COMBINING_CONFIDENCE) for rival in rivals):
            self.change = larger
            return
        for change in without_one:
            if self._wins(self._candidate(change), current, after, _COMBINING_CONFIDENCE):
                self.change = change

    def _try_rule(self, rule: Change, until: float) -> None:
        """Add a rule to `change`, if its model is clearly better off with it than without."""
        if not self.lab.has_time_for(2 * FEWEST_PAIRS, until):
            return
        with_rule, current = self._candidate(self.change | rule), self.winner
        after = self.lab.rounds
        for _ in range(_COMBINING_ROUNDS):
            if not self.lab.has_time_for(2, until):
                break
            self.lab.run_round([with_rule, current])
            if self._gain(with_rule, current, after) < _WORTH_A_RULE:
                return
        if self._wins(with_rule, current, after, _COMBINING_CONFIDENCE):
            self.change = self.change | rule

    def _confirm(self) -> bool:
        """Compare the winner with the baseline afresh, and return whether that gave an answer."""
        after = self.confirmed_after = self.lab.rounds
        pair = [self.baseline, self.winner]
        self.lab.run_rounds(pair, FEWEST_PAIRS)
        if not self._is_usable(self.winner):
            return True
        if len(self._gains(self.winner, self.baseline, after, self.goal.metric)) < FEWEST_PAIRS:
            return False
        # Giving up early cannot make a false win, whereas accepting early would.
        gains = self._gain(self.winner, self.baseline, after) > _NOTICEABLE
        if self.untried and not gains and not self._broken_limits(self.baseline):
            return True
        self.lab.run_rounds(pair, _CONFIRMING_ROUNDS - FEWEST_PAIRS)
        self.improved = self._wins(self.winner, self.baseline, after, CONFIDENCE)
        return self.improved or self._is_refuted(after)

    def _is_refuted(self, after: int) -> bool:
        """Whether the winner failed its confirmation on the evidence, and not for lack of time."""
        ours, theirs = (self.lab.samples_after(after, c) for c in (self.winner, self.baseline))
        if not self._is_usable(self.winner) or self.goal.broken_limits(ours):
            return True
        for metric in (self.goal.metric, *self.goal.broken_limits(theirs)):
            gains = self._gains(self.winner, self.baseline, after, metric)
            if len(gains) >= _CONFIRMING_ROUNDS:
                continue
            # A few rounds are enough only if none of them saw much of a gain.
            likely_gain = fmean(gains) if len(gains) >= _RESERVED_ROUNDS else max(gains)
            if likely_gain > _WORTH_MORE_TIME:
                return False
        return True

    def _is_usable(self, candidate: Candidate) -> bool:
        """Whether it has a sample, has never failed, and gives the baseline's outputs."""
        return (
            bool(self.lab.samples[candidate.name])
            and candidate.name not in self.lab.failures
            and self.lab.sampler.differences.get(candidate.name, 0) <= self.goal.tolerance
            # A model may show only in a later sample that its outputs vary.
            and self._can_vouch_for(candidate.settings)
        )

    def _broken_limits(self, candidate: Candidate) -> list[str]:
        return self.goal.broken_limits(self.lab.samples[candidate.name])

    def _gains(self, ours: Candidate, rival: Candidate, after: int, metric: str) -> list[float]:
        """The log ratio in each round after this one, with the sign that makes a gain positive."""
        samples = self.lab.samples_after(after, ours), self.lab.samples_after(after, rival)
        logs = log_ratios(*samples, metric)
        return logs if METRICS[metric].higher_is_better else [-log for log in logs]

    def _gain(self, ours: Candidate, rival: Candidate, after: int) -> float:
        """The mean gain in the objective, or 0 if they have shared no round after this one."""
        gains = self._gains(ours, rival, after, self.goal.metric)
        return fmean(gains) if gains else 0.0

    def _wins(self, candidate: Candidate, rival: Candidate, after: int, confidence: float) -> bool:
        """Within the limits, and surely better at the objective or at a limit the rival breaks."""
        ours, theirs = (self.lab.samples_after(after, c) for c in (candidate, rival))
        if not (ours and theirs and self._is_usable(candidate)) or self.goal.broken_limits(ours):
            return False
        for metric in (self.goal.metric, *self.goal.broken_limits(theirs)):
            logs = log_ratios(ours, theirs, metric)
            if logs and estimate(logs, metric, confidence).verdict == "better":
                return True
        return False
