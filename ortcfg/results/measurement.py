"""Profiles that were measured side by side, and the conditions under which they were."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ortcfg.results.comparison import Comparison, ProfileResult, compare
from ortcfg.results.metrics import Workload
from ortcfg.results.statistics import CONFIDENCE

MODELS, RECORDING, COMMAND = "model", "recording", "command"


class MeasuredModel(NamedTuple):
    path: str  # or "(bytes)"
    sha256: str


class RecordedKind(NamedTuple):
    """A kind of call that matters, as the recording has it."""

    name: str
    calls: int
    share: float  # of the time in all calls
    mean_ms: float
    max_ms: float


class Conditions(NamedTuple):
    """What was measured, how and where. A file holds these fields, so a new one needs a default."""

    subject: str  # MODELS, RECORDING or COMMAND
    name: str  # of the models' files or the program, with no folder and no argument
    models: list[MeasuredModel]  # A command has none.
    runtime: str
    cpu: str
    tolerance: float  # the relative difference that outputs were allowed
    workload: Workload | None = None  # A command has none.
    shapes: dict[str, int] = {}  # each dynamic dimension that was the same in all the inputs
    assumed_shapes: dict[str, int] = {}  # those of them that ortcfg chose
    input_notes: list[str] = []  # what was made up, left out or skipped
    not_comparable: dict[str, str] = {}  # why a model's outputs prove nothing, by its name
    runtime_share: float | None = None  # of a recorded program's time
    kinds: list[RecordedKind] = []
    doubts: list[str] = []  # how a replay is untrue to its recording, so that it confirms nothing
    confidence: float = CONFIDENCE  # of its intervals
    others_share: float | None = None  # of the CPUs, which other processes took meanwhile


class Measurement(NamedTuple):
    conditions: Conditions
    profiles: list[ProfileResult]  # the baseline first
    interrupted: bool = False
    # For each failure and note that may quote a program's secrets, what files say in its place.
    shared_texts: Mapping[str, str] = {}

    @property
    def baseline(self) -> ProfileResult:
        return self.profiles[0]

    def comparisons_of(self, profile: ProfileResult) -> dict[str, Comparison]:
        """A profile against the baseline, by metric."""
        found = compare(profile, self.baseline, self.conditions.confidence)
        if self.conditions.doubts:
            return {name: each._replace(verdict="inconclusive") for name, each in found.items()}
        return found

    @property
    def comparisons(self) -> list[Comparison]:
        return [each for p in self.profiles[1:] for each in self.comparisons_of(p).values()]

    def has_other_outputs(self, profile: ProfileResult) -> bool:
        is_too_far = (profile.output_difference or 0) > self.conditions.tolerance
        return is_too_far or profile.has_broken_outputs

    def with_conditions(self, **changes: Any) -> "Measurement":
        return self._replace(conditions=self.conditions._replace(**changes))

    def for_sharing(self) -> "Measurement":
        """A copy whose failures and notes hold no argument, option or output of a program."""
        texts = self.shared_texts
        profiles = [
            p._replace(failure=texts.get(p.failure or "", p.failure)) for p in self.profiles
        ]
        notes = [texts.get(note, note) for note in self.conditions.input_notes]
        return self.with_conditions(input_notes=notes)._replace(profiles=profiles, shared_texts={})
