"""Making a plan: match the rules, count the threads, merge, imply, and then check."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from ortcfg.errors import PROFILE_DISCARDED, Problem, ProfileError
from ortcfg.plan import huge_pages, program
from ortcfg.plan.guards.machine import machine_problems
from ortcfg.plan.guards.model import model_problems
from ortcfg.plan.plan import Plan, PlanRequest
from ortcfg.profiles.rules import settings_for
from ortcfg.settings.areas.memory import SHARED_ARENA
from ortcfg.settings.areas.process import HUGE_PAGES
from ortcfg.settings.areas.threads import OWN_POOL
from ortcfg.settings.conflicts import conflicts, uses_shared_arena, uses_shared_pool
from ortcfg.settings.thread_counts import automatic_counts, with_counts
from ortcfg.settings.values import Settings, raise_errors
from ortcfg.support.log import warn, warn_once

T = TypeVar("T")


def make_plan(request: PlanRequest, skipped: Mapping[str, str] | None = None) -> Plan:
    """The plan without the `skipped` keys. What is wrong with it is listed, and not raised."""
    wanted, rules = settings_for(request.profile.settings, request.model, request.callers)
    asked = set(wanted)
    if request.program or any(key.startswith("env.thread_pool.") for key in skipped or ()):
        wanted = program.without_shared_pool(wanted)
    skipped = {key: why for key, why in (skipped or {}).items() if key in asked or key in wanted}
    wanted = wanted.without(skipped)
    threads = automatic_counts(wanted)
    own = with_counts(wanted, threads)
    if request.program:
        settings, problems = program.merge(request.program, own, threads.keys())
    else:
        settings, problems = own, conflicts(own)
    problems += machine_problems(settings, request.runtime)
    if request.model:
        problems += model_problems(request.model, settings)
    # What the program sets itself is its own affair.
    ours = tuple(problem for problem in problems if problem.source != program.PROGRAM)
    settings = _with_implied(settings, own)
    if reason := huge_pages.why_skipped(settings, is_official=request.program is not None):
        settings, skipped = settings.without({HUGE_PAGES}), {**skipped, HUGE_PAGES: reason}
    return Plan(request, request.model, tuple(rules), settings, threads, skipped, ours)


def carry_out(
    request: PlanRequest,
    apply: Callable[[Plan], T],
    strict: bool = True,
    skipped: Mapping[str, str] | None = None,
) -> T:
    """Plan and apply. Unless `strict`, a key that cannot apply is skipped with a warning."""
    skipped = dict(skipped or {})
    # A program that did not ask for ortcfg may open many sessions, and must not be flooded.
    say = warn_once if request.program else warn
    while True:
        plan = make_plan(request, skipped)
        try:
            raise_errors(plan.problems)
            for warning in plan.problems:
                say(str(warning))
            return apply(plan)
        except ProfileError as error:
            blamed = {} if strict else _blamed_keys(plan, error.problems)
            if not blamed.keys() - skipped.keys():
                raise
            for problem in error.problems:
                warn_once(f"Skipped {problem.key or 'the profile'}. {problem}")
            skipped |= blamed


def _blamed_keys(plan: Plan, problems: tuple[Problem, ...]) -> dict[str, str]:
    blamed: dict[str, str] = {}
    for problem in problems:
        if problem.code == PROFILE_DISCARDED:
            blamed |= dict.fromkeys(program.profile_keys(plan.settings), problem.message)
        elif problem.key:
            blamed[problem.key] = problem.message
    return blamed


def _with_implied(settings: Settings, own: Settings) -> Settings:
    """A profile that describes the shared pool or arena also uses it."""
    implied = {}
    if uses_shared_pool(own):
        implied[OWN_POOL] = False
    if uses_shared_arena(own):
        implied[SHARED_ARENA] = True
    return settings.changed(implied)
