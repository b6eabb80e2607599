"""The answer of `tune`, in words."""

import math
from collections.abc import Iterator

from ortcfg.reports.comparison import (
    caveats,
    describe_factor,
    describe_ratio,
    gains_and_costs,
    likely_losses,
    with_unit,
)
from ortcfg.reports.notes import similarity
from ortcfg.reports.words import counted, listed, rounded
from ortcfg.results.comparison import Comparison, compare, shown_value
from ortcfg.results.difference import WHOLLY_DIFFERENT
from ortcfg.results.measurement import COMMAND, Measurement
from ortcfg.results.metrics import COMMAND_METRICS, KIND_PREFIX, metric_of
from ortcfg.results.search_outcome import SearchOutcome, VariantOutcome

_NOTABLE = 1.1  # a factor that is worth a word without a confirmation


def tuning_answer(outcome: SearchOutcome) -> str:
    trials = outcome.trials
    if outcome.improved:
        sentences = list(_confirmed(outcome))
    elif outcome.decided:
        sentences = [f"Keep the baseline: {_why_no_gain(outcome)}."]
    else:
        sentences = [f"Undecided: {_why_undecided(outcome)}."]
    sentences += filter(None, (_about_variant(outcome, each) for each in outcome.variants))
    sentences += outcome.remarks

    if outcome.left_out:
        sentences.append(
            f"{counted(outcome.left_out, 'change')} that can alter the numbers went untried on "
            f"{listed(trials.conditions.not_comparable) or 'a model'}, whose outputs are not "
            "comparable."
        )
    if outcome.broken_limits:
        sentences.append(f"The baseline breaks the limit on {listed(outcome.broken_limits)}.")
    would_time_help = not trials.interrupted and not trials.conditions.doubts
    if would_time_help and (outcome.untried or not outcome.decided):
        purpose = "reach an answer"
        if outcome.decided:
            purpose = f"also try the {counted(outcome.untried, 'change')} that it did not reach"
        sentences.append(f"budget={outcome.better_budget} should {purpose}.")
    return " ".join([*sentences, *caveats(trials.conditions)])


def gain_text(outcome: SearchOutcome) -> str:
    """What a tuned profile says of its gain."""
    if not (outcome.improved and outcome.confirmation):
        return "none confirmed" if outcome.decided else "undecided"
    ratio = describe_ratio(_of_winner(outcome.confirmation)[outcome.metric])
    return f"{metric_of(outcome.metric).label} {ratio} against {outcome.trials.baseline.name}"


def _of_winner(confirmation: Measurement) -> dict[str, Comparison]:
    return confirmation.comparisons_of(confirmation.profiles[1])


def _confirmed(outcome: SearchOutcome) -> Iterator[str]:
    assert outcome.confirmation
    comparisons, (baseline, winner) = (
        _of_winner(outcome.confirmation),
        outcome.confirmation.profiles,
    )
    is_real = outcome.confirmation.conditions.subject == COMMAND
    changes = gains_and_costs(comparisons, list(dict.fromkeys([outcome.metric, *outcome.limits])))
    where = " on the real command" if is_real else ""
    yield f"Confirmed against {baseline.name}{where}: {winner.name} has {changes}."
    if comparisons[outcome.metric].verdict != "better":
        ratio = describe_ratio(comparisons[outcome.metric])
        yield f"No gain is confirmed in {metric_of(outcome.metric).label} itself, at {ratio}."
    if losses := likely_losses(comparisons):
        yield losses
    if is_real:
        figures = [
            f"{metric_of(name).label} "
            f"{with_unit(shown_value(baseline, baseline, name), name)} "
            f"to {with_unit(shown_value(winner, baseline, name), name)}"
            for name in COMMAND_METRICS
            if name in comparisons
        ]
        yield f"The whole command: {listed(figures)}."
    if is_real and "mean" not in comparisons and (slower := _slower_calls(outcome)):
        yield f"On the replay, it had {listed(map(describe_factor, slower))}."
    if any(comparison.verdict == "worse" for comparison in comparisons.values()):
        yield "limits.METRIC= puts a bound on a cost."


def _slower_calls(outcome: SearchOutcome) -> list[Comparison]:
    seen = _seen_in_trials(outcome)
    names = [name for name in seen if name.startswith(KIND_PREFIX)] or ["mean"]
    calls = [seen[name] for name in names if name in seen]
    return [each for each in calls if each.verdict == "worse" or each.loss >= _NOTABLE]


def _seen_in_trials(outcome: SearchOutcome) -> dict[str, Comparison]:
    [winner] = [profile for profile in outcome.trials.profiles if profile.name == outcome.winner]
    return compare(winner, outcome.trials.baseline)


def _why_no_gain(outcome: SearchOutcome) -> str:
    if outcome.winner:
        objection = outcome.objection or "was not confirmed on fresh samples"
        return f"the best change, {outcome.winner}, {objection}"
    if len(outcome.trials.profiles) == 1:
        return "there was no change to try"
    return "no change was ahead of it"


def _why_undecided(outcome: SearchOutcome) -> str:
    if outcome.trials.conditions.doubts:
        return "the replay does not cost what the program's calls did"
    cause = "the search was interrupted" if outcome.trials.interrupted else "the budget ended"
    if outcome.winner:
        seen = _seen_in_trials(outcome)
        if outcome.confirmation:
            seen |= _of_winner(outcome.confirmation)
        shown = seen.get(outcome.metric)
        state = f"showed {describe_factor(shown)} but" if shown else "was ahead but"
        untried = (
            f", and {counted(outcome.untried, 'change')} went untried" if outcome.untried else ""
        )
        return f"{cause} too soon. {outcome.winner} {state} is not confirmed{untried}"
    if outcome.untried:
        return f"{cause} with {counted(outcome.untried, 'change')} untried"
    return f"{cause} before any change could be confirmed"


def _about_variant(outcome: SearchOutcome, variant: VariantOutcome) -> str:
    found = variant.difference
    differs = f"differ by {found.error:.2g}{similarity(found.lowest_cosine, found.equal_argmaxes)}"
    if variant.is_chosen:
        return f"With {variant.name}, the outputs {differs}."
    if variant.gain is None:
        return f"There was no time to measure {variant.name}."
    if variant.gain < _NOTABLE or not found.exceeds(outcome.trials.conditions.tolerance):
        return ""
    advice = "an output has another shape or a new NaN, so no tolerance= would accept it"
    if not found.is_broken:
        advice = f"tolerance={min(_rounded_up(found.error), WHOLLY_DIFFERENT):g} would accept it"
    return (
        f"With {variant.name}, the objective is {rounded(variant.gain, 2)}x better, but the "
        f"outputs {differs}: {advice}."
    )


def _rounded_up(error: float) -> float:
    """To two digits, with a tenth to spare for another draw of the inputs."""
    step = 10.0 ** (math.floor(math.log10(error)) - 1)
    return math.ceil(1.1 * error / step) * step
