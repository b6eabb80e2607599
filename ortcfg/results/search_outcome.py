"""How a search of `tune` ended."""

from typing import NamedTuple

from ortcfg.results.difference import Difference
from ortcfg.results.measurement import Measurement


class VariantOutcome(NamedTuple):
    """An 8-bit variant of a model that was built and judged."""

    name: str
    difference: Difference
    gain: float | None  # how many times better it made the objective, if it was measured
    is_chosen: bool


class SearchOutcome(NamedTuple):
    metric: str  # the one that the confirmation judged
    limits: list[str]  # the metrics that had one
    trials: Measurement
    confirmation: Measurement | None  # of the baseline and the winner, if a change came that far
    improved: bool
    decided: bool
    winner: str | None  # the name of the best change, confirmed or not
    objection: str | None  # why that was refused, unless it only lacked a gain
    untried: int
    left_out: int  # changes whose effect on the outputs could not be seen
    broken_limits: list[str]  # by the baseline
    better_budget: int
    variants: list[VariantOutcome]
    remarks: list[str]  # further sentences for the answer
