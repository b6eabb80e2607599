"""Shuffled, interleaved rounds of samples within a budget. It knows nothing of processes."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable
from statistics import median
from typing import NamedTuple, Protocol

from ortcfg.errors import OrtcfgError
from ortcfg.measure.metrics import Sample
from ortcfg.settings.values import Settings

Progress = Callable[[float, str], object]


class Candidate(NamedTuple):
    name: str
    settings: Settings


class OutOfTime(Exception):
    """The budget ended during a sample, which is not the candidate's fault."""


class Sampler(Protocol):
    differences: dict[str, float]  # of each sampled candidate's outputs, where that can be known

    def sample(self, candidate: Candidate, round_: int, seconds_left: float) -> Sample: ...


class Lab:
    def __init__(
        self,
        sampler: Sampler,
        clock: Callable[[], float],
        deadline: float,
        seed: int,
        on_sample: Callable[[str], object] = lambda name: None,
    ) -> None:
        self.sampler, self.clock, self.deadline = sampler, clock, deadline
        self.samples: dict[str, list[Sample]] = defaultdict(list)
        self.failures: dict[str, str] = {}
        self.rounds = 0
        self._on_sample = on_sample
        self._random = random.Random(seed)
        self._durations: list[float] = []

    @property
    def sample_seconds(self) -> float:
        return median(self._durations) if self._durations else 1e-9

    def affordable(self, until: float) -> float:
        """How many more samples are likely to end in time."""
        return (until - self.clock()) / self.sample_seconds

    def round(self, candidates: Iterable[Candidate]) -> None:
        """One sample of each candidate that has not failed, in a new order."""
        order = list(candidates)
        self._random.shuffle(order)
        self.rounds += 1
        for candidate in order:
            self.add_to_round(candidate)

    def add_to_round(self, candidate: Candidate) -> None:
        if candidate.name in self.failures:
            return
        self._on_sample(candidate.name)
        started = self.clock()
        try:
            sample = self.sampler.sample(candidate, self.rounds, self.deadline - started)
        except OrtcfgError as error:
            self.failures[candidate.name] = str(error)
        else:
            self.samples[candidate.name].append(sample)
            self._durations.append(self.clock() - started)

    def since(self, round_: int, candidate: Candidate) -> list[Sample]:
        """The samples taken after that round."""
        return [sample for sample in self.samples[candidate.name] if sample.round > round_]
