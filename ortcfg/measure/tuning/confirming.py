"""Confirming a winner on samples that had no part in choosing it. Only these decide."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from ortcfg.errors import MeasurementError
from ortcfg.measure.rounds import Rounds
from ortcfg.measure.subjects.command.subject import CommandSubject
from ortcfg.measure.subjects.subject import Candidate
from ortcfg.measure.tuning.judging import Goal, Pairing, is_usable
from ortcfg.results.measurement import Measurement
from ortcfg.results.metrics import metric_of
from ortcfg.results.statistics import CONFIDENCE, FEWEST_PAIRS, SMALLEST_EFFECT

# A winner is refused for a fault, refuted for lack of a gain, and open for lack of time.
Ruling = Literal["confirmed", "refused", "refuted", "open"]

CONFIRMING_ROUNDS = 15
# Time is kept for this many. With fewer, even a large gain is often missed.
RESERVED_ROUNDS = 6
_PLAY_OFF_ROUNDS = 2
# A confirmation that the budget cut short is open while it points to a gain this large.
_WORTH_MORE_TIME = math.log(1.1)
NOTICEABLE = math.log(SMALLEST_EFFECT)
_NO_COST = math.log(1.03)  # in the objective, for a winner that gains only in another metric


class Confirmation:
    """On the same subject as the search, unless it is given rounds of another."""

    confidence = CONFIDENCE

    def __init__(self, rounds: Rounds, baseline: Candidate, goal: Goal) -> None:
        self.rounds, self.baseline, self.goal = rounds, baseline, goal
        self.objection: str | None = None  # to the last winner, if it was refused
        self._winner: Candidate | None = None
        self._after = 0

    def seconds_for(self, rounds: int) -> float:
        """About how long a confirmation of this many rounds takes."""
        return 2 * rounds * self.rounds.sample_seconds

    def seconds_for_play_off(self, finalists: int) -> float:
        """A command runs once more for each finalist, to fill the caches."""
        return finalists * (_PLAY_OFF_ROUNDS + 1) * self.rounds.sample_seconds

    def play_off(self, finalists: Sequence[Candidate]) -> list[Candidate]:
        """The finalists, best first in this subject. No ruling uses these samples."""
        after = self.rounds.count
        self.rounds.run_rounds(finalists, _PLAY_OFF_ROUNDS)

        def rank(candidate: Candidate) -> tuple[bool, float]:
            pairing = Pairing(self.rounds, self.goal, candidate, finalists[0], after)
            return not is_usable(self.rounds, self.goal, candidate), -pairing.gain()

        return sorted(finalists, key=rank)

    def measurement(self) -> Measurement | None:
        """Of the baseline and the last winner, if there was one."""
        if self._winner is None:
            return None
        measurement = self.rounds.measurement([self.baseline, self._winner], self._after)
        return measurement.with_conditions(confidence=self.confidence)

    def forget(self) -> None:
        self._winner = self.objection = None

    def rule_on(self, winner: Candidate, may_give_up: bool) -> Ruling:
        """`may_give_up` says that there is something else on which to spend the time."""
        self._winner, self._after, self.objection = winner, self.rounds.count, None
        self.rounds.run_rounds([self.baseline, winner], FEWEST_PAIRS)
        if self._has_objection(winner, is_final=False):
            return "refused"
        pairing = self._pairing(winner)
        if len(pairing.gains(self.goal.metric)) < FEWEST_PAIRS:
            return "open"
        # Giving up early cannot make a false win, whereas accepting early would.
        is_hopeful = (
            pairing.gain() > NOTICEABLE or pairing.free_gains() or self._needs_more_time(pairing)
        )
        if may_give_up and not is_hopeful and not self.goal.broken_limits(pairing.theirs):
            return "refuted"

        self.rounds.run_rounds([self.baseline, winner], CONFIRMING_ROUNDS - FEWEST_PAIRS)
        if self._has_objection(winner, is_final=True):
            return "refused"
        pairing = self._pairing(winner)
        gains_elsewhere = any(pairing.is_better(m, self.confidence) for m in pairing.free_gains())
        is_free = pairing.gain() > -_NO_COST and not self.goal.broken_limits(pairing.theirs)
        if pairing.wins(self.confidence) or (gains_elsewhere and is_free):
            return "confirmed"
        return "open" if self._needs_more_time(pairing) else "refuted"

    def _pairing(self, winner: Candidate) -> Pairing:
        return Pairing(self.rounds, self.goal, winner, self.baseline, self._after)

    def _has_objection(self, winner: Candidate, is_final: bool) -> bool:
        pairing = self._pairing(winner)
        if winner.name in self.rounds.failures:
            self.objection = "failed in the confirmation"
        elif pairing.ours and not is_usable(self.rounds, self.goal, winner):
            self.objection = "changed the outputs"
        elif is_final and (harms := pairing.harms()):
            self.objection = f"raised the {metric_of(harms[0]).label}"
        elif is_final and (broken := self.goal.broken_limits(pairing.ours)):
            self.objection = f"broke the limit on {broken[0]}"
        return self.objection is not None

    def _needs_more_time(self, pairing: Pairing) -> bool:
        for metric in (self.goal.metric, *self.goal.broken_limits(pairing.theirs)):
            gains = pairing.gains(metric)
            # A few rounds are enough only if none of them saw much of a gain.
            likely_gain = fmean(gains) if len(gains) >= RESERVED_ROUNDS else max(gains)
            if len(gains) < CONFIRMING_ROUNDS and likely_gain > _WORTH_MORE_TIME:
                return True
        return False


class CommandConfirmation(Confirmation):
    """On the real command, where a run that is recorded shows that it still does the same work."""

    # A budget has room for few runs. With this, one in forty searches that gain nothing may win.
    confidence = 0.95

    def __init__(
        self,
        rounds: Rounds,
        baseline: Candidate,
        goal: Goal,
        subject: CommandSubject,
        run_seconds: float,
    ) -> None:
        super().__init__(rounds, baseline, goal)
        self._subject, self._run_seconds = subject, run_seconds
        self._deadline = rounds.deadline
        rounds.expect_samples_of(run_seconds)
        if not subject.times_calls:
            rounds.deadline -= 1.2 * run_seconds  # for the last run of the baseline

    def seconds_for(self, rounds: int) -> float:
        return (2 * rounds + 2) * self._run_seconds

    def rule_on(self, winner: Candidate, may_give_up: bool) -> Ruling:
        """Raises a MeasurementError if the command has stopped doing what was recorded."""
        ruling = super().rule_on(winner, may_give_up)
        if failure := self.rounds.failures.get(self.baseline.name):
            raise MeasurementError(failure)
        if ruling == "confirmed" and not self._subject.times_calls:
            self._subject.rehearse(self.baseline, self._deadline + self._run_seconds)
        return ruling
