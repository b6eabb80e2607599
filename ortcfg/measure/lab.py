"""Shuffled, interleaved rounds of samples within a budget. A sampler says what a sample is."""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import median
from typing import NamedTuple, Protocol

from ortcfg.errors import OrtcfgError
from ortcfg.measure.comparison import ProfileResult
from ortcfg.measure.metrics import Sample
from ortcfg.settings.values import Settings

# Called before each sample, with the share of the work that is done and the profile's name.
Progress = Callable[[float, str], object]

USABLE_SHARE = 0.97  # of a budget: the rest is for starting up and for writing the results


class Candidate(NamedTuple):
    """A profile to measure, under a name that no other candidate has."""

    name: str
    settings: Settings


class OutOfTime(Exception):
    """The budget ended during a sample, which is not the candidate's fault."""


class Sampler(Protocol):
    @property
    def differences(self) -> Mapping[str, float]:
        """How far each candidate's outputs are from the baseline's, where that is known."""

    def sample(self, candidate: Candidate, round_: int, seconds_left: float) -> Sample:
        """Measure a candidate once.

        Args:
            candidate: The profile to measure.
            round_: The round's number, from 1. All samples of a round must do the same work.
            seconds_left: What remains of the budget.

        Raises:
            OutOfTime: The budget ended first.
            OrtcfgError: The candidate failed, and is not to be sampled again.
        """


def deadline_for(budget: float | None, now: float) -> float:
    """When sampling must end, for a budget of seconds that starts now. None is no limit."""
    return math.inf if budget is None else now + budget * USABLE_SHARE


class Lab:
    """Takes samples in rounds, and keeps them and the failures by the candidates' names."""

    def __init__(
        self,
        sampler: Sampler,
        clock: Callable[[], float],
        deadline: float,
        seed: int,
        before_sample: Callable[[str], object] = lambda name: None,
    ) -> None:
        """Start with no samples.

        Args:
            sampler: Takes each sample.
            clock: Gives the time in seconds.
            deadline: When the budget ends, on that clock.
            seed: Seeds the order within each round.
            before_sample: Called with the name of the candidate that is next.
        """
        self.sampler, self.clock, self.deadline = sampler, clock, deadline
        self.samples: dict[str, list[Sample]] = defaultdict(list)
        self.failures: dict[str, str] = {}
        self.rounds = 0
        self._before_sample = before_sample
        self._random = random.Random(seed)
        self._durations: list[float] = []

    @property
    def sample_seconds(self) -> float:
        """How long a sample usually takes, or 0 before the first."""
        return median(self._durations) if self._durations else 0.0

    def has_time_for(self, samples: int, until: float = math.inf) -> bool:
        """Whether this many more samples are likely to end by `until`, and within the budget."""
        return self.clock() + samples * self.sample_seconds <= min(until, self.deadline)

    def run_rounds(self, candidates: Sequence[Candidate], rounds: int) -> None:
        """Run as many whole rounds of these candidates as there is time for, up to `rounds`."""
        try:
            for _ in range(rounds):
                working = [c for c in candidates if c.name not in self.failures]
                if not working or not self.has_time_for(len(working)):
                    return
                self.run_round(working)
        except OutOfTime:
            return

    def run_round(self, candidates: Iterable[Candidate]) -> None:
        """Start a new round, and sample each candidate once, in a new order."""
        order = list(candidates)
        self._random.shuffle(order)
        self.rounds += 1
        for candidate in order:
            self.add_to_round(candidate)

    def add_to_round(self, candidate: Candidate) -> None:
        """Sample a candidate as part of the current round, unless it has failed before."""
        if candidate.name in self.failures:
            return
        self._before_sample(candidate.name)
        started = self.clock()
        try:
            sample = self.sampler.sample(candidate, self.rounds, self.deadline - started)
        except OrtcfgError as error:
            self.failures[candidate.name] = candidate.settings.hidden_in(str(error))
        else:
            self.samples[candidate.name].append(sample)
            self._durations.append(self.clock() - started)

    def samples_after(self, round_: int, candidate: Candidate) -> list[Sample]:
        """A candidate's samples from the rounds after this one."""
        return [sample for sample in self.samples[candidate.name] if sample.round > round_]

    def result_of(self, candidate: Candidate) -> ProfileResult:
        """All that is known of a candidate."""
        return ProfileResult(
            name=candidate.name,
            settings=candidate.settings.as_written(),
            samples=self.samples[candidate.name],
            failure=self.failures.get(candidate.name),
            output_difference=self.sampler.differences.get(candidate.name),
        )
