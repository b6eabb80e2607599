"""Finding the plan for a profile and facts: the stored one while it holds, or else a new one."""

from typing import TYPE_CHECKING

from ortcfg.cache import records
from ortcfg.cache.place import cache_folder
from ortcfg.plan.facts import Facts
from ortcfg.plan.plan import Plan
from ortcfg.profiles.chosen import ChosenProfile
from ortcfg.support.dependencies import Dependencies
from ortcfg.support.guest import own_imports
from ortcfg.support.handlers_apart import apart_from_signal_handlers

if TYPE_CHECKING:
    from ortcfg.plan.preparing.verifying import StartTrial


def find_plan(profile: ChosenProfile, facts: Facts, start_trial: "StartTrial") -> Plan:
    """`start_trial` lends a new plan the back end, to build an entry of the cache with."""
    folder = cache_folder(profile.cache_dir)
    # A plan that has looked into a model's bytes is never stored, so they need not be in the key.
    without_bytes = facts._replace(model_bytes=facts.model_bytes and b"given")
    key = "plan", profile.without_reporting(), without_bytes
    if stored := records.read(folder, key):
        return Plan.from_data(stored)

    def plan_anew() -> Plan:
        with own_imports():
            from ortcfg.plan.preparing.planning import make_plan  # It is most of ortcfg.

        with Dependencies() as dependencies:
            plan = make_plan(profile, facts, start_trial)
        next_time = plan.described | ({"cache": "hit"} if plan.entry else {})
        records.write(folder, key, plan._replace(described=next_time), dependencies)
        return plan

    return apart_from_signal_handlers(plan_anew)
