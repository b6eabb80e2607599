"""The search: screen single changes, combine the best, and confirm on fresh samples.

Screening picks the luckiest of many, so its figures prove nothing. Only the confirmation, one
comparison on samples that had no part in the choice, decides whether anything was gained.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from statistics import fmean
from typing import NamedTuple

from ortcfg.measure.bench import run_rounds
from ortcfg.measure.lab import Candidate, Lab, OutOfTime
from ortcfg.measure.metrics import METRICS, Sample
from ortcfg.measure.space import Change, takes_effect
from ortcfg.measure.statistics import FEWEST_PAIRS, SMALLEST_EFFECT, estimate, log_ratios, typical
from ortcfg.settings.catalogue import CATALOGUE

# Shares of the budget by which each phase ends.
_SCREENED, _COMBINED = 0.5, 0.72
# With fewer, even a large gain is often left unconfirmed. Where samples are slow, these rounds
# take the combining's share.
_RESERVED_ROUNDS = 6
_FINALISTS = 3
_SCREENING_ROUNDS, _COMBINING_ROUNDS, _CONFIRMING_ROUNDS = 5, 5, 15
# Lower than the confirmation's: an idle setting costs less than a false claim.
_COMBINING_CONFIDENCE = 0.9


class Goal(NamedTuple):
    metric: str
    limits: Mapping[str, float]
    tolerance: float

    def broken_limits(self, samples: Sequence[Sample]) -> list[str]:
        return [
            metric
            for metric, limit in self.limits.items()
            if _sign(metric) * typical(samples, metric) > _sign(metric) * limit
        ]


def _sign(metric: str) -> int:
    """Turns a metric so that less is better."""
    return -1 if METRICS[metric].higher_is_better else 1


class Search:
    def __init__(self, lab: Lab, baseline: Candidate, goal: Goal) -> None:
        self.lab, self.baseline, self.goal = lab, baseline, goal
        self.tried = {baseline.name: baseline}
        self.untried: list[Change] = []
        self.change: Change = {}
        self.confirmed_after: int | None = None  # the last round before the confirmation
        self.improved = False

    def run(self, changes: Sequence[Change]) -> None:
        start, span = self.lab.clock(), self.lab.deadline - self.lab.clock()
        with suppress(OutOfTime):
            finalists = self._screen(changes, until=start + span * _SCREENED)
            self.change = finalists[0] if finalists else {}
            reserved = 2 * _RESERVED_ROUNDS * self.lab.sample_seconds
            until = min(start + span * _COMBINED, self.lab.deadline - reserved)
            for addition in finalists[1:]:
                self._try_adding(addition, until)
        if self.change:
            self.confirmed_after = self.lab.rounds
            run_rounds(self.lab, [self.baseline, self.winner], _CONFIRMING_ROUNDS)
            self.improved = self._wins(self.winner, self.baseline, self.confirmed_after)

    @property
    def winner(self) -> Candidate:
        return self._candidate(self.change)

    def _candidate(self, change: Change) -> Candidate:
        name = describe(change) or self.baseline.name
        return self.tried.setdefault(name, Candidate(name, self.baseline.settings.changed(change)))

    def _screen(self, changes: Sequence[Change], until: float) -> list[Change]:
        """Halve the field each round. Returns those ahead of the baseline, the best first."""
        self.untried = list(changes)
        self.lab.round([self.baseline])
        field: list[Change] = []
        while self.untried and self._is_sound(self.baseline):
            # One sample may be luck, so a large field leaves time for its finalists' second.
            second_round = _FINALISTS + 1 if len(field) >= 2 * _FINALISTS else 0
            if self.lab.affordable(until) < 1 + second_round:
                break
            field.append(self.untried.pop(0))
            self.lab.add_to_round(self._candidate(field[-1]))
        for _ in range(_SCREENING_ROUNDS - 1):
            field = self._ranked(field)[: max(_FINALISTS, (len(field) + 1) // 2)]
            field = field[: max(_FINALISTS, int(self.lab.affordable(until)) - 1)]
            if not field or self.lab.affordable(until) < len(field) + 1:
                break
            self.lab.round([self.baseline, *map(self._candidate, field)])
        return [change for change in self._ranked(field) if self._is_ahead(change)][:_FINALISTS]

    def _ranked(self, field: list[Change]) -> list[Change]:
        sound = [change for change in field if self._is_sound(self._candidate(change))]
        return sorted(sound, key=self._score)

    def _score(self, change: Change) -> tuple[int, float]:
        """Broken limits, then the log of the objective against the baseline. Less is better."""
        candidate = self._candidate(change)
        broken = self.goal.broken_limits(self.lab.samples[candidate.name])
        return len(broken), self._lead(candidate, self.baseline, 0)

    def _is_ahead(self, change: Change) -> bool:
        broken, lead = self._score(change)
        return not broken and (lead < -math.log(SMALLEST_EFFECT) or self._score({})[0] > 0)

    def _is_sound(self, candidate: Candidate) -> bool:
        return (
            bool(self.lab.samples[candidate.name])
            and candidate.name not in self.lab.failures
            and self.lab.sampler.differences.get(candidate.name, 0) <= self.goal.tolerance
        )

    def _try_adding(self, addition: Change, until: float) -> None:
        """Take the addition only if each setting then still earns its place."""
        larger = self.change | addition
        if addition.keys() & self.change.keys() or not takes_effect(self.winner.settings, larger):
            return
        smaller = [{k: v for k, v in larger.items() if k != key} for key in self.change]
        if self.lab.affordable(until) < FEWEST_PAIRS * (len(smaller) + 2):
            return  # too few rounds for a verdict, so the confirmation gets the time
        combined, current = self._candidate(larger), self.winner
        rivals = [current, *map(self._candidate, smaller)]
        before = self.lab.rounds
        for done in range(_COMBINING_ROUNDS):
            hopeless = done >= 2 and self._lead(combined, current, before) > 0
            if hopeless or self.lab.affordable(until) < len(rivals) + 1:
                break
            self.lab.round([combined, *rivals])
        if all(self._wins(combined, rival, before, _COMBINING_CONFIDENCE) for rival in rivals):
            self.change = larger
            return
        for change in smaller:
            if self._wins(self._candidate(change), current, before, _COMBINING_CONFIDENCE):
                self.change = change

    def _lead(self, candidate: Candidate, rival: Candidate, after: int) -> float:
        samples = self.lab.since(after, candidate), self.lab.since(after, rival)
        return _sign(self.goal.metric) * fmean(log_ratios(*samples, self.goal.metric) or [0])

    def _wins(self, candidate: Candidate, rival: Candidate, after: int, *confidence: float) -> bool:
        """Within the limits, and surely better at the objective or a limit the rival breaks."""
        ours, theirs = self.lab.since(after, candidate), self.lab.since(after, rival)
        if not (ours and theirs and self._is_sound(candidate)) or self.goal.broken_limits(ours):
            return False
        return any(
            logs and estimate(logs, metric, *confidence).verdict == "better"
            for metric in [self.goal.metric, *self.goal.broken_limits(theirs)]
            for logs in [log_ratios(ours, theirs, metric)]
        )


def describe(change: Change) -> str:
    def shown(key: str, value: object) -> str:
        plain = "null" if value is None else CATALOGUE[key].kind.plain(value)
        return str(plain).lower() if isinstance(plain, bool) else str(plain)

    return " ".join(f"{key}={shown(key, value)}" for key, value in sorted(change.items()))
