"""The result of `tune`: a search's outcome as a profile, and in words."""

import math
from dataclasses import dataclass, replace

from ortcfg.measure.answer import describe_factor, describe_ratio, gains_and_costs, listed
from ortcfg.measure.comparison import Comparison, compare
from ortcfg.measure.metrics import METRICS, counted
from ortcfg.measure.results import BenchResult
from ortcfg.measure.search import Search
from ortcfg.profiles.profile import Profile


@dataclass(frozen=True, repr=False)
class TuneResult:
    """What `tune` found.

    Attributes:
        profile: The tuned profile if `improved`, and otherwise the baseline's settings.
        improved: Whether a gain was confirmed.
        summary: The answer, in a few sentences.
        trials: Every sample of the search.
        confirmation: The fresh samples of the winner and the baseline, if a change came that far.
        decided: False if the budget or Ctrl-C ended the search before it had an answer. The
            baseline is then not known to be the best, and `profile` is not worth keeping.
    """

    profile: Profile
    improved: bool
    summary: str
    trials: BenchResult
    confirmation: BenchResult | None
    decided: bool = True

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.profile!r}"

    def _evidence(self) -> BenchResult | None:
        """The confirmation, unless the search ended before it had sampled both sides."""
        if self.confirmation and all(profile.samples for profile in self.confirmation.profiles):
            return self.confirmation
        return None

    def _notable_trials(self) -> BenchResult:
        """The finalists, and the changes that failed or gave other outputs."""
        baseline, *changes = self.trials.profiles
        finalists = [p.name for p in self.confirmation.profiles] if self.confirmation else []
        notable = [
            change
            for change in changes
            if change.name in finalists
            or change.failure
            or (change.output_difference or 0) > self.trials.tolerance
        ]
        return replace(self.trials, profiles=[baseline, *notable])


def conclude(search: Search, trials: BenchResult, budget: float, overhead: float) -> TuneResult:
    """The result of a search that has ended.

    Args:
        search: The search.
        trials: Its samples, and their conditions.
        budget: The seconds that it had.
        overhead: The seconds of those that went before its first sample.
    """
    confirmation = _confirmation(search, trials)
    comparisons: dict[str, Comparison] = {}
    if confirmation:
        baseline, winner = confirmation.profiles
        comparisons = compare(winner, baseline)
    label = METRICS[search.goal.metric].label
    if search.improved:
        ratio = describe_ratio(comparisons[search.goal.metric])
        gain = f"{label} {ratio} against {search.baseline.name}"
        sentences = _improved(search, comparisons)
    elif search.decided:
        gain = "none confirmed"
        sentences = [f"Keep the baseline: {_why_no_gain(search)}."]
    else:
        gain = "undecided"
        sentences = [f"Undecided: {_why_undecided(search, trials, confirmation)}."]
    if search.left_out:
        sentences.append(
            f"{counted(len(search.left_out), 'change')} that can alter the numbers went untried on "
            f"{listed(trials.not_comparable) or 'a model'}, whose outputs are not comparable."
        )
    samples = search.lab.samples[search.baseline.name]
    if samples and (broken := search.goal.broken_limits(samples)):
        sentences.append(f"The baseline breaks the limit on {listed(broken)}.")
    if not trials.interrupted and (search.untried or not search.decided):
        purpose = "reach an answer"
        if search.decided:
            purpose = f"also try the {counted(len(search.untried), 'change')} that it did not reach"
        sentences.append(f"budget={_larger_budget(search, budget, overhead)} should {purpose}.")

    sentences += trials._runtime_share()

    chosen = search.winner if search.improved else search.baseline
    tuned = {
        "model_sha256": trials.model_sha256,
        "runtime": trials.runtime,
        "cpu": trials.cpu,
        "shapes": trials.shapes,
        "workload": trials._workload_text(),
        "gain": gain,
    }
    description = f"Tuned for {label} on {trials._title()}."
    notes = Profile({"description": description, "tuned": tuned})._notes
    # The entries go over whole, so that one which came from a variable keeps its interpolation.
    profile, _ = Profile._inspect(notes.updated(chosen.settings).entries.values(), None)
    summary = " ".join(sentences)
    return TuneResult(profile, search.improved, summary, trials, confirmation, search.decided)


def _confirmation(search: Search, trials: BenchResult) -> BenchResult | None:
    after = search.confirmed_after
    if after is None:
        return None
    finalists = [
        profile._replace(samples=[sample for sample in profile.samples if sample.round > after])
        for profile in trials.profiles
        if profile.name in (search.baseline.name, search.winner.name)
    ]
    return replace(trials, profiles=finalists)


def _improved(search: Search, comparisons: dict[str, Comparison]) -> list[str]:
    metrics = list(dict.fromkeys([search.goal.metric, *search.goal.limits]))
    changes = gains_and_costs(comparisons, metrics)
    sentences = [f"Confirmed against {search.baseline.name}: {search.winner.name} has {changes}."]
    if any(comparison.verdict == "worse" for comparison in comparisons.values()):
        sentences.append("limits.METRIC= puts a bound on a cost.")
    return sentences


def _why_no_gain(search: Search) -> str:
    if search.change:
        return f"the best change, {search.winner.name}, was not confirmed on fresh samples"
    if len(search.tried) == 1:
        return "there was no change to try"
    return "no change was ahead of it"


def _why_undecided(search: Search, trials: BenchResult, confirmation: BenchResult | None) -> str:
    cause = "the search was interrupted" if trials.interrupted else "the budget ended"
    if confirmation:
        baseline, winner = confirmation.profiles
        everything = {profile.name: profile for profile in trials.profiles}
        seen = compare(everything[winner.name], everything[baseline.name])[search.goal.metric]
        state = f"{winner.name} showed {describe_factor(seen)} but is not confirmed"
        if search.untried:
            state += f", and {counted(len(search.untried), 'change')} went untried"
        return f"{cause} too soon. {state}"
    if search.untried:
        return f"{cause} with {counted(len(search.untried), 'change')} untried"
    return f"{cause} before any change could be confirmed"


def _larger_budget(search: Search, budget: float, overhead: float) -> int:
    """Seconds for the whole search, with a fifth to spare, and rounded up to a multiple of ten."""
    seconds = max(1.2 * (overhead + search.seconds_needed()), 1.5 * budget)
    return math.ceil(seconds / 10) * 10
