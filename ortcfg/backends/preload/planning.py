"""Planning for a program that calls the C library, with that program's own runtime."""

import os
from collections.abc import Callable
from contextlib import closing

from ortcfg.backends.applying import until_accepted
from ortcfg.errors import LibraryError, OrtError
from ortcfg.plan.facts import Facts, Refusal, Refused
from ortcfg.plan.plan import Plan
from ortcfg.plan.planner.deciding import settle
from ortcfg.plan.planner.lowering import lower
from ortcfg.plan.preparing.planning import make_plan
from ortcfg.plan.preparing.verifying import Trial
from ortcfg.profiles.chosen import ChosenProfile
from ortcfg.profiles.resolved import Resolved
from ortcfg.settings.areas.threads import INTRA_THREADS
from ortcfg.settings.values import Settings
from ortcfg.support import dependencies

_RETRY_AFTER = 3600  # seconds


def plan_for(
    profile: ChosenProfile, facts: Facts, library: str, say_busy: Callable[[], None]
) -> Plan:
    """`say_busy` is called before any model is loaded from the runtime's `library`."""

    def start_trial(plan: Plan, facts: Facts) -> Trial:
        say_busy()
        return _start_trial(plan, facts, library)

    def attempt(later: Facts) -> Plan:
        now = facts._replace(refusals=facts.refusals + later.refusals)
        plan = make_plan(profile, now, start_trial)
        if plan.entry:
            _require_same_description(plan, now, start_trial)
        return plan

    return until_accepted(lambda: facts, attempt)


def _start_trial(plan: Plan, facts: Facts, library: str) -> Trial:
    # Imported late: most plans need no runtime.
    from ortcfg.backends.capi.facts import gather_facts
    from ortcfg.backends.capi.trial import NativeTrial

    os.environ["ORTCFG_LIBRARY"] = library
    with dependencies.unnoted():
        try:
            here = gather_facts()
        except LibraryError as error:
            here, reason = None, str(error).rstrip(".")
    if here is None or here.runtime != facts.runtime:
        dependencies.expire(_RETRY_AFTER)
        reason = reason if here is None else "its file has changed"
        raise Refused(Refusal("cache", f"the program's runtime cannot be loaded again: {reason}"))
    # The program's environment, with any pool that it shares, is in another process.
    plain = lower(settle(Resolved(None, Settings().changed({INTRA_THREADS: 1})), here))
    steps = tuple(step for step in plan.steps if step[1] != "DisablePerSessionThreads")
    return NativeTrial(plan._replace(environment=plain.environment, steps=steps), facts)


def _require_same_description(
    plan: Plan, facts: Facts, start_trial: Callable[[Plan, Facts], Trial]
) -> None:
    """The program asks the session itself about its model, and must get the source's answers."""
    assert plan.entry
    quiet = tuple(step for step in plan.steps if step[1] != "EnableProfiling")
    of_entry = facts._replace(model_path=plan.entry.path, model_bytes=None)
    try:
        with closing(start_trial(plan._replace(entry=None, steps=quiet), of_entry)) as trial:
            is_same = trial.description == plan.entry.description
    except OrtError as error:
        dependencies.expire()
        raise Refused(Refusal("cache", f"its entry did not load ({error})")) from None
    if not is_same:
        reason = "its optimized form gives other shapes or metadata when the program asks"
        raise Refused(Refusal("cache", reason))
