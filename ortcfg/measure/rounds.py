"""Shuffled, interleaved rounds of samples within a budget. The subject says what a sample is."""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import median

from ortcfg.errors import OrtcfgError
from ortcfg.measure.subjects.subject import Candidate, Subject
from ortcfg.measure.workers.processes import OutOfTime
from ortcfg.results.comparison import ProfileResult
from ortcfg.results.measurement import Measurement
from ortcfg.results.metrics import Sample

# Called before each sample, with the share of the work that is done and the profile's name.
Progress = Callable[[float, str], object]

USABLE_SHARE = 0.97  # of a budget: the rest is for starting up and for writing the results


def deadline_for(budget: float | None, now: float) -> float:
    """When sampling must end, for a budget of seconds that starts now. None is no limit."""
    return math.inf if budget is None else now + budget * USABLE_SHARE


class Rounds:
    """Takes samples in rounds, and keeps them and the failures by the candidates' names."""

    def __init__(
        self,
        subject: Subject,
        clock: Callable[[], float],
        deadline: float,
        seed: int,
        before_sample: Callable[[str], object] = lambda name: None,
    ) -> None:
        """Start with no samples.

        Args:
            subject: Takes each sample.
            clock: Gives the time in seconds.
            deadline: When the budget ends, on that clock.
            seed: Seeds the order within each round.
            before_sample: Called with the name of the candidate that is next.
        """
        self.subject, self.clock, self.deadline = subject, clock, deadline
        self.samples: dict[str, list[Sample]] = defaultdict(list)
        self.failures: dict[str, str] = {}
        self.count = 0
        self._before_sample = before_sample
        self._random = random.Random(seed)
        self._durations: list[float] = []

    @property
    def sample_seconds(self) -> float:
        """How long a sample usually takes, or 0 before the first."""
        return median(self._durations) if self._durations else 0.0

    def expect_samples_of(self, seconds: float) -> None:
        """Say how long a sample takes, where that is known before the first."""
        self._durations.append(seconds)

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
        self.count += 1
        for candidate in order:
            self.add_to_round(candidate)

    def add_to_round(self, candidate: Candidate) -> None:
        """Sample a candidate as part of the current round, unless it has failed before."""
        if candidate.name in self.failures:
            return
        self._before_sample(candidate.name)
        started = self.clock()
        try:
            sample = self.subject.sample(candidate, self.count, self.deadline - started)
        except OrtcfgError as error:
            self.failures[candidate.name] = candidate.settings.hidden_in(str(error))
        else:
            self.samples[candidate.name].append(sample)
            self._durations.append(self.clock() - started)

    def samples_after(self, round_: int, candidate: Candidate) -> list[Sample]:
        """A candidate's samples from the rounds after this one."""
        return [sample for sample in self.samples[candidate.name] if sample.round > round_]

    def measurement(self, candidates: Sequence[Candidate], after: int = 0) -> Measurement:
        """All that is known of these candidates, with their samples from the rounds after one."""
        profiles = []
        for candidate in candidates:
            found = self.subject.differences.get(candidate.name)
            profile = ProfileResult(
                name=candidate.name,
                settings=candidate.settings.as_written(),
                samples=self.samples_after(after, candidate),
                failure=self.failures.get(candidate.name),
                output_difference=None if found is None else found.error,
                lowest_cosine=None if found is None else found.lowest_cosine,
                equal_argmaxes=None if found is None else found.equal_argmaxes,
                has_broken_outputs=found is not None and found.is_broken,
            )
            profiles.append(profile)
        conditions = self.subject.conditions(self.samples)
        return Measurement(conditions, profiles, shared_texts=self.subject.shared_texts)
