"""A subject can be sampled under a profile, and can say whether its answers changed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from ortcfg.errors import MeasurementError
from ortcfg.model.source import Model
from ortcfg.plan.facts import Facts
from ortcfg.profiles.naming import BASELINE
from ortcfg.results.difference import Difference
from ortcfg.results.measurement import Conditions
from ortcfg.results.metrics import Sample
from ortcfg.settings.values import Settings


class Candidate(NamedTuple):
    """A profile to measure, under a name that no other candidate has."""

    name: str
    settings: Settings


class SubjectModel(NamedTuple):
    """One of a subject's models, as a search needs to know it."""

    name: str
    model: Model
    share: float  # of the time in calls
    openings: Sequence[Facts]  # one for each way in which a profile reaches it
    default_threads: int  # what the runtime gives it where nobody sets a count
    opened_by: str | None
    # Gives the inputs of some calls, none of them made up. It can be sent to a worker.
    real_inputs: Callable[[], list[dict[str, Any]]]


class Subject(ABC):
    """Until `start`, nothing has been run."""

    metrics: Sequence[str]  # those that its samples have
    own_profile = BASELINE  # the name of the one that it has without ortcfg
    processes = 1  # that have sessions at the same time
    is_launched = False  # whether they start as they would under `ortcfg run`

    def __init__(self) -> None:
        # For each failure and note that may quote a program's secrets, what files say in its place.
        self.shared_texts: dict[str, str] = {}

    def held(self) -> AbstractContextManager[object]:
        """All that follows happens in this block."""
        return nullcontext()

    @abstractmethod
    def start(self, candidates: Sequence[Candidate], arguments: Settings, deadline: float) -> None:
        """Get ready for samples. Raises a MeasurementError if the baseline does not work.

        Args:
            candidates: The profiles that are known so far, the baseline first.
            arguments: The checked arguments of `bench` or `tune`.
            deadline: When the budget ends, on the monotonic clock.
        """

    @abstractmethod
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

    @property
    @abstractmethod
    def differences(self) -> Mapping[str, Difference]:
        """How far each candidate's answers are from the baseline's, where that is known."""

    @abstractmethod
    def conditions(self, samples: Mapping[str, Sequence[Sample]]) -> Conditions:
        """Those under which these samples were taken, which are given by candidate."""

    def can_vouch_for(self, settings: Settings) -> bool:
        """Whether `differences` would show all that these settings do to the answers."""
        return True

    def require_unchanged(self) -> None:  # noqa: B027
        """Raise a MeasurementError if what is measured has changed since `start`."""

    def models(self) -> list[SubjectModel]:
        """Those that it knows of, the costliest first."""
        return []

    def remedies(self) -> list[tuple[str, ...]]:
        """Overrides that are known to cure something."""
        return []

    @property
    def fixable_sizes(self) -> dict[str, int]:
        """The size of each named dimension that is the same in all its calls."""
        return {}


def baseline_error(baseline: Candidate, error: MeasurementError, is_late: bool) -> MeasurementError:
    reason = "did not run once within the budget. Raise budget=" if is_late else error
    return MeasurementError(f"The baseline '{baseline.name}' {reason}.")
