"""The result of `tune`."""

from dataclasses import dataclass, field

from ortcfg.measure.bench_result import BenchResult
from ortcfg.profiles.profile import Profile
from ortcfg.reports.notes import workload_text
from ortcfg.reports.tuning import gain_text, tuning_answer
from ortcfg.results.measurement import COMMAND, RECORDING
from ortcfg.results.metrics import metric_of
from ortcfg.results.search_outcome import SearchOutcome
from ortcfg.settings.values import Settings


@dataclass(frozen=True, repr=False)
class TuneResult:
    """What `tune` found.

    Attributes:
        profile: The tuned profile if `improved`, and otherwise the baseline's settings.
        improved: Whether a gain was confirmed.
        decided: False if the search ended before it had an answer. The baseline is then not known
            to be the best, and `profile` is not worth keeping.
        summary: The answer, in a few sentences.
        trials: Every sample of the search.
        confirmation: The fresh samples of the winner and the baseline, if a change came that far.
        confirmed_on: Where a winner is confirmed: "command" or "replay", or None for a model.
    """

    profile: Profile
    improved: bool
    decided: bool
    summary: str
    trials: BenchResult
    confirmation: BenchResult | None
    confirmed_on: str | None
    _outcome: SearchOutcome = field(compare=False)

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.profile!r}"


def tune_result(outcome: SearchOutcome, profile: Profile, is_on_the_command: bool) -> TuneResult:
    confirmed_on = "replay" if outcome.trials.conditions.subject == RECORDING else None
    return TuneResult(
        profile=profile,
        improved=outcome.improved,
        decided=outcome.decided,
        summary=tuning_answer(outcome),
        trials=BenchResult(outcome.trials),
        confirmation=outcome.confirmation and BenchResult(outcome.confirmation),
        confirmed_on=COMMAND if is_on_the_command else confirmed_on,
        _outcome=outcome,
    )


def tuned_profile(outcome: SearchOutcome, settings: Settings, cls: type[Profile]) -> Profile:
    """These settings, with notes on the conditions and the gain."""
    conditions = outcome.trials.conditions
    tuned = {
        # The profile's format has one text for the hashes of all the models.
        "model_sha256": " + ".join(model.sha256 for model in conditions.models),
        "runtime": conditions.runtime,
        "cpu": conditions.cpu,
        "shapes": conditions.shapes,
        "workload": workload_text((outcome.confirmation or outcome.trials).conditions),
        "gain": gain_text(outcome),
    }
    description = f"Tuned for {metric_of(outcome.metric).label} on {conditions.name}."
    notes = Profile({"description": description, "tuned": tuned})._notes
    # The entries go over whole, so that one which came from a variable keeps its interpolation.
    return cls._inspect(notes.updated(settings).entries.values(), None)[0]
