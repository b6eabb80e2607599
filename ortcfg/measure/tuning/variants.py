"""The 8-bit variants of a search: which models get any, and what became of each."""

import math
import os
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import NamedTuple

from ortcfg.errors import LibraryError, MeasurementError
from ortcfg.machine.processor import can_saturate
from ortcfg.measure.quantizing.building import BuildVariants, BuiltVariant
from ortcfg.measure.quantizing.saving import ProfileWithVariants
from ortcfg.measure.subjects.subject import Candidate, Subject, SubjectModel
from ortcfg.measure.tuning.changes import Change, describe_change
from ortcfg.measure.tuning.search import Search
from ortcfg.measure.tuning.space import Space
from ortcfg.measure.workers.private_folder import PrivateFolder
from ortcfg.measure.workers.processes import in_fresh_process
from ortcfg.model.operators import nodes_of
from ortcfg.plan.planner.guards.model import source_files
from ortcfg.profiles.profile import Profile
from ortcfg.profiles.rules import replacement_key, settings_for
from ortcfg.results.search_outcome import VariantOutcome
from ortcfg.settings.areas.rules import REPLACE
from ortcfg.settings.values import Settings
from ortcfg.support.files import is_readable_by_all

_MOST_MODELS, _LEAST_SHARE = 3, 0.1  # of the time in calls
_MOST_FOR_BUILDING = 0.45  # of the time that is left
_QUANTIZED_OPERATORS = (
    "Quantize",
    "Dequantize",
    "QLinear",
    "Integer",
    "NBits",
    "QGemm",
    "QAttention",
)


class Variant(NamedTuple):
    name: str
    rule: Change
    built: BuiltVariant


def require_quantizer() -> None:
    for package in ("onnx", "onnx_ir"):
        if find_spec(package) is None:
            raise LibraryError(
                f"quantize=true needs {package}. Install it with: pip install onnx onnx-ir"
            )


class Variants:
    """There are none until `build` is called."""

    def __init__(self, arguments: Settings) -> None:
        self.notes: list[str] = []
        self._tolerance = arguments["tolerance"]
        self._by_model: list[list[Variant]] = []
        self._folder: PrivateFolder | None = None
        self._private_rules: set[str] = set()

    def build(
        self,
        space: Space,
        subject: Subject,
        baseline: Candidate,
        deadline: float,
        report: Callable[[str], None],
    ) -> None:
        """Make those of the costliest models. `report` is told of each model."""
        self._folder = PrivateFolder()
        until = time.monotonic() + (deadline - time.monotonic()) * _MOST_FOR_BUILDING
        for number, each in enumerate(space.models[:_MOST_MODELS]):
            if each.share < _LEAST_SHARE:
                continue
            stem = self._folder.path / space.rule_name(number)
            trial = space.with_matches(
                baseline.settings.changed(space.rule_for(number, {REPLACE: str(stem)}))
            )
            if reason := _why_not(each, baseline, subject.can_vouch_for(trial)):
                self.notes.append(f"{each.name} was not quantized: {reason}.")
                continue
            files = source_files(each.model, baseline.settings)
            if not each.model.path or not all(
                map(is_readable_by_all, filter(os.path.exists, files))
            ):
                self._private_rules.add(space.rule_name(number))
            report(f"quantizing {each.name}")
            try:
                built = in_fresh_process(
                    BuildVariants(each.model, each.real_inputs, stem), until - time.monotonic()
                )
            except MeasurementError as error:
                reason = (
                    "that took too long for the budget"
                    if time.monotonic() >= until
                    else f"the quantizer {error}"
                )
                self.notes.append(f"{each.name} was not quantized: {reason}.")
                continue
            self.notes += [f"{each.name} {note}." for note in built.notes]
            self._by_model.append(
                [
                    Variant(
                        f"the {v.label} variant of {each.name}",
                        space.rule_for(number, _settings_for(v)),
                        v,
                    )
                    for v in built.variants
                ]
            )

    def alternatives(self) -> list[list[tuple[Change, bool]]]:
        """For each model, the rule of each variant and whether it is within the tolerance."""
        return [
            [(each.rule, not each.built.difference.exceeds(self._tolerance)) for each in variants]
            for variants in self._by_model
            if variants
        ]

    def outcomes(self, search: Search, is_confirmed: bool) -> list[VariantOutcome]:
        found = []
        for name, rule, built in (variant for variants in self._by_model for variant in variants):
            difference, gain = built.difference, None
            if measured := search.variant_gains.get(describe_change(rule)):
                candidate, gain = measured[0], math.exp(measured[1])
                # The search compares other inputs too, and a tolerance must cover those as well.
                in_search = search.rounds.subject.differences.get(candidate.name)
                if in_search and in_search.exceeds(max(difference.error, self._tolerance)):
                    difference = difference._replace(
                        error=in_search.error, is_broken=in_search.is_broken
                    )
            is_chosen = is_confirmed and rule.items() <= search.change.items()
            found.append(VariantOutcome(name, difference, gain, is_chosen))
        return found

    def hand_over(self, profile: Profile) -> None:
        """The files last as long as a profile that names any of them, and no longer."""
        if isinstance(profile, ProfileWithVariants):
            profile.variants_folder, profile.private_rules = (
                self._folder,
                frozenset(self._private_rules),
            )
        elif self._folder:
            self._folder.close()


def _why_not(each: SubjectModel, baseline: Candidate, is_comparable: bool) -> str | None:
    nodes = nodes_of(each.model)
    if not each.openings:
        return "the program names a profile for it"
    rules = settings_for(baseline.settings, each.model, each.openings[0].callers)[1]
    if replacement_key(baseline.settings, rules):
        return "the baseline replaces it already"
    if not nodes:
        return "it is not in the .onnx format"
    if any(word in node.type for node in nodes for word in _QUANTIZED_OPERATORS):
        return "it is quantized already"
    if not each.real_inputs():
        return "its inputs are made up, and only real ones show what that does to its answers"
    return None if is_comparable else "its outputs are not comparable"


def _settings_for(variant: BuiltVariant) -> Change:
    """Weights of a full 8 bits need the precise products, which only a CPU without VNNI uses."""
    precise = {} if can_saturate() else {"session.x64quantprecision": True}
    return {REPLACE: str(variant.path), **precise}
