"""Deciding: match the rules, count the threads, merge, imply, check, and skip what cannot apply."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ortcfg.errors import (
    FOREIGN_LAYOUT,
    PROFILE_DISCARDED,
    OrtError,
    Problem,
    ProfileError,
    Source,
)
from ortcfg.model.source import Model
from ortcfg.plan.facts import Facts
from ortcfg.plan.planner import huge_pages, merging
from ortcfg.plan.planner.decision import PROGRAM, Decision, model_of, profile_keys, with_model
from ortcfg.plan.planner.environment import environment_problems
from ortcfg.plan.planner.guards.graph_capture import graph_capture_problems
from ortcfg.plan.planner.guards.machine import machine_problems
from ortcfg.plan.planner.guards.model import existing_files, model_problems
from ortcfg.plan.planner.guards.replacement import replacement_problem
from ortcfg.plan.planner.load_errors import cures
from ortcfg.plan.planner.providers import without_refused_providers
from ortcfg.profiles.resolved import Resolved
from ortcfg.profiles.rules import replacement_key, settings_for
from ortcfg.settings.areas.memory import SHARED_ARENA
from ortcfg.settings.areas.process import CACHE, CACHE_BYTES, HUGE_PAGES
from ortcfg.settings.areas.threads import OWN_POOL
from ortcfg.settings.conflicts import (
    conflicts,
    uses_shared_arena,
    uses_shared_pool,
    why_not_cached,
)
from ortcfg.settings.thread_counts import automatic_counts, with_counts
from ortcfg.settings.values import Settings, raise_errors


def decide(profile: Resolved, facts: Facts, skipped: Mapping[str, str] | None = None) -> Decision:
    """The decision without the `skipped` keys. What is wrong with it is listed, and not raised."""
    model = model_of(facts)
    wanted, rules = settings_for(profile.settings, model, facts.callers)
    asked, skipped = wanted, dict(skipped or {})
    replace, replaced, not_replaced = replacement_key(profile.settings, rules), None, None
    if replace and replace not in skipped:
        not_replaced = replacement_problem(profile.settings, replace, facts)
        if not not_replaced:
            replaced, model = facts.model_path or "(bytes)", Model(Path(profile.settings[replace]))
            facts = with_model(facts, model)
    has_pool = facts.api.owns_environment or merging.shares_a_pool_of_its_own(facts)
    if not has_pool or any(key.startswith("env.thread_pool.") for key in skipped):
        wanted = merging.without_shared_pool(wanted)
    skipped = {**_needless_keys(wanted, facts), **skipped}
    skipped = {key: why for key, why in skipped.items() if key in (*asked, *wanted, replace)}
    wanted = wanted.without(skipped)
    threads = automatic_counts(wanted, facts.machine.cpus)
    own = with_counts(wanted, threads)
    if facts.program:
        settings, problems = merging.merge(facts, own, threads.keys())
    else:
        settings, problems = own, conflicts(own)
    problems += [*merging.beyond_the_api(own, facts.api), *machine_problems(settings, facts)]
    if model:
        problems += model_problems(model, settings)
    if not_replaced:
        problems.append(not_replaced)
    # What the program sets itself is its own affair.
    ours = tuple(problem for problem in problems if problem.source != PROGRAM)
    settings = _with_implied(settings, own)
    # These need no warning: `conflicts` gives one for the first, and the second is a wish.
    for key, reason in (
        (CACHE, settings.get(CACHE) and why_not_cached(own)),
        (HUGE_PAGES, huge_pages.why_skipped(settings, facts)),
    ):
        if reason:
            settings, skipped = settings.without({key}), {**skipped, key: reason}
    return Decision(
        facts,
        profile.name,
        tuple(rules),
        asked,
        settings,
        threads,
        skipped,
        ours,
        replaced=replaced,
    )


def settle(
    profile: Resolved, facts: Facts, strict: bool = True, may_replace: bool = True
) -> Decision:
    """The decision that a back end can apply.

    Args:
        profile: The profile.
        facts: The facts, with all that the back end has refused so far.
        strict: Whether a key that cannot apply raises. If not, it is skipped with a warning.
        may_replace: Whether a setting may write over a file that exists.
    """
    _require_same_layout(facts)
    skipped: dict[str, str] = {}
    skip_warnings: list[str] = []
    while True:
        decision = without_refused_providers(decide(profile, facts, skipped), strict)
        problems = [*decision.problems, *_refusals(decision), *environment_problems(decision)]
        if not may_replace:
            problems += existing_files(model_of(decision.facts), decision.settings)
        errors = [problem for problem in problems if problem.severity == "error"]
        if not errors:
            break
        blamed = {} if strict else _blamed_keys(decision, errors)
        if not blamed.keys() - skipped.keys():
            raise ProfileError(errors)
        skip_warnings += [f"Skipped {error.key or 'the profile'}. {error}" for error in errors]
        skipped |= blamed

    # A program that did not ask for ortcfg may open many sessions, and must not be flooded.
    warnings = [(text, text) for text in skip_warnings] + list(decision.warnings)
    warnings += [(str(problem), str(problem) if facts.program else None) for problem in problems]
    return _after_loading(decision._replace(warnings=tuple(warnings)), strict)


def _needless_keys(wanted: Settings, facts: Facts) -> dict[str, str]:
    """Keys that have nothing to do for this session, and so are skipped without a warning."""
    needless = merging.needless_keys(wanted, facts) if facts.program else {}
    if wanted.get(CACHE) and (model := model_of(facts)):
        if facts.api.is_package:
            needless[CACHE] = "a model package opens its own file"
        elif facts.api.is_static:
            needless[CACHE] = "the runtime is linked statically, so no entry can be built with it"
        elif model.path is None and not wanted.get(CACHE_BYTES):
            needless[CACHE] = f"a model that is given as bytes is cached only with {CACHE_BYTES}"
        elif model.is_ort_format():
            needless[CACHE] = "a .ort model is optimized already"
    return needless


def _refusals(decision: Decision) -> Iterator[Problem]:
    for refusal in decision.facts.refused("key"):
        if refusal.name in decision.settings:
            yield decision.settings.error(refusal.name, refusal.reason, refusal.remedy)


def _require_same_layout(facts: Facts) -> None:
    for refusal in facts.refused("layout"):
        here = facts.machine.block_layout
        message = f"was optimized for {refusal.reason}, and would give wrong numbers on {here}"
        remedy = "Load the original model. cache.enabled keeps one optimized copy for each CPU."
        source = Source(f"the model {model_of(facts)}")
        raise ProfileError([Problem(message, remedy, source, code=FOREIGN_LAYOUT)])


def _after_loading(decision: Decision, strict: bool) -> Decision:
    """What follows from the loads that have been tried."""
    facts, settings, model = decision.facts, decision.settings, model_of(decision.facts)
    for refusal in facts.refused("load"):
        # A load that failed with an optional provider has cost only that provider.
        if model and not refusal.name:
            message = f"Cannot load the model {model}: {refusal.reason}"
            raise OrtError(refusal.number, "\n".join([message, *cures(model, settings, message)]))

    late_errors = [] if facts.api.has_io_binding else list(graph_capture_problems(settings))
    for refusal in facts.refused("cache")[:1] if settings.get(CACHE) else ():
        if strict and facts.program:
            remedy = "Remove the cause, or set the key to false."
            late_errors.append(settings.error(CACHE, refusal.reason, remedy))
        warning = f"Loaded the model {model} without the cache: {refusal.reason}."
        decision = decision.varied({CACHE: None})._replace(
            skipped={**decision.skipped, CACHE: refusal.reason},
            warnings=(*decision.warnings, (warning, refusal.reason)),
        )
    if facts.refused("opened"):
        raise_errors(late_errors)
    return decision._replace(fails_once_open=bool(late_errors))


def _blamed_keys(decision: Decision, problems: list[Problem]) -> dict[str, str]:
    blamed: dict[str, str] = {}
    for problem in problems:
        if problem.code == PROFILE_DISCARDED:
            blamed |= dict.fromkeys(profile_keys(decision.settings), problem.message)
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
