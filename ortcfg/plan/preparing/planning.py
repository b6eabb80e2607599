"""Making a plan anew: decide, do what that asks of the disk, and lower it."""

from ortcfg.plan.facts import Facts
from ortcfg.plan.plan import Plan
from ortcfg.plan.planner.deciding import settle
from ortcfg.plan.planner.lowering import lower
from ortcfg.plan.preparing.caching import through_cache
from ortcfg.plan.preparing.saving import after_saving, saves_a_model
from ortcfg.plan.preparing.verifying import StartTrial
from ortcfg.profiles.chosen import ChosenProfile
from ortcfg.profiles.resolved import Resolved
from ortcfg.settings.areas.process import CACHE


def make_plan(profile: ChosenProfile, facts: Facts, start_trial: StartTrial) -> Plan:
    """Raises `Refused` where a trial meets something that the decision did not know of."""
    decision = settle(Resolved.of(profile), facts, profile.strict, profile.is_named)
    if saves_a_model(decision):
        return after_saving(decision, start_trial)
    if decision.settings.get(CACHE):
        return through_cache(decision, start_trial)
    return lower(decision)
