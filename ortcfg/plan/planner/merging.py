"""Merging a profile with what a program has set on its own session."""

from collections.abc import Collection, Iterator

from ortcfg.errors import Problem
from ortcfg.plan.facts import Api, Facts
from ortcfg.plan.planner.decision import model_of
from ortcfg.plan.planner.program import can_be_made_anew, read_program, why_program_is_not_cached
from ortcfg.settings.areas.graph import DENORMALS
from ortcfg.settings.areas.memory import ARENA, SHARED_ARENA
from ortcfg.settings.areas.model_files import SAVED_MODEL
from ortcfg.settings.areas.process import CACHE, POOL_THREADS
from ortcfg.settings.areas.run import SHRINKAGE
from ortcfg.settings.areas.threads import (
    AFFINITIES,
    EXECUTION_MODE,
    INTER_THREADS,
    INTRA_THREADS,
    OWN_POOL,
    STOP_SPINNING,
)
from ortcfg.settings.conflicts import (
    conflicts,
    provider_names,
    uses_shared_arena,
    uses_shared_pool,
    why_not_cached,
)
from ortcfg.settings.entries import Entry
from ortcfg.settings.providers import Provider
from ortcfg.settings.values import Settings
from ortcfg.version import NEWEST_KNOWN_RUNTIME

_LIBRARIES = "custom_ops_libraries"


def without_shared_pool(settings: Settings) -> Settings:
    """The shared pool becomes pools of each session's own, which do not spin.

    The official API's shared pool cannot be undone, and every session with its own then fails.
    """
    pool_keys = settings.keys_under("env.thread_pool")
    # The oldest runtime's official options do not even have the attribute for a pool of one's own.
    others = settings.without({*pool_keys, OWN_POOL})
    if not uses_shared_pool(settings):
        return others
    values = {
        INTRA_THREADS: settings.effective(POOL_THREADS),
        "session.intra_op.allow_spinning": False,
    }
    if settings.get(EXECUTION_MODE) == "parallel":
        values[INTER_THREADS] = settings.effective("env.thread_pool.inter_op_num_threads")
        values["session.inter_op.allow_spinning"] = False
    source = settings.entries[pool_keys[0] if pool_keys else OWN_POOL].source
    pools = Settings(Entry(key, value, source) for key, value in values.items())
    return others.without({STOP_SPINNING}).updated(pools)


def shares_a_pool_of_its_own(facts: Facts) -> bool:
    """Whether the session runs on a global pool that a C program has made under the profile."""
    return facts.api.name == "c" and uses_shared_pool(_programs_settings(facts))


def needless_keys(own: Settings, facts: Facts) -> dict[str, str]:
    """The profile's keys that the program leaves nothing to do for, and why."""
    needless = {}
    merged = _programs_settings(facts).updated(own)
    has_no_arena = not merged.effective(ARENA) and not uses_shared_arena(merged)
    if has_no_arena and ARENA not in own and all("cpu" in name for name in own.get(SHRINKAGE, ())):
        needless[SHRINKAGE] = "the program has turned the arena off, so it keeps no memory"
    if facts.program and facts.program.is_falling_back:
        needless["providers"] = "a provider failed, and the official API fell back to others"
    return needless


def beyond_the_api(own: Settings, api: Api) -> Iterator[Problem]:
    """Keys that this API cannot take safely."""
    remedy = "Remove the key, or use ortcfg.Session."
    if own.get("env.log_id") and not api.owns_environment:
        yield own.error("env.log_id", "the program names its environment itself", remedy)
    if own.get(DENORMALS) and not api.contains_denormals:
        message = "in a program's own session, it changes the calling thread's floats for good"
        yield own.error(DENORMALS, message, remedy)
    if api.is_package:
        for key in sorted(own.keys() & {"providers", SAVED_MODEL, *own.keys_under("run")}):
            yield own.error(key, "a model package makes its own session", remedy)


def _programs_settings(facts: Facts) -> Settings:
    return read_program(facts.program).settings if facts.program else Settings()


def merge(
    facts: Facts, own: Settings, automatic: Collection[str]
) -> tuple[Settings, list[Problem]]:
    """The profile's keys win, and the program's others stay. An `automatic` count is a ceiling."""
    theirs = _programs_settings(facts)
    lower = [key for key in automatic if 0 < theirs.get(key, 0) <= own[key]]
    own = own.without(lower)
    if "providers" in own:
        own = own.changed({"providers": _merged_providers(theirs, own)})
    if _LIBRARIES in own and _LIBRARIES in theirs:
        # Without the program's own operators, its model would not load.
        libraries = *theirs[_LIBRARIES], *own[_LIBRARIES]
        own = own.changed({_LIBRARIES: tuple(dict.fromkeys(libraries))})
    merged = theirs.updated(own)

    # A warning that only the program's own settings bring about is nothing that its user can mend.
    unprompted = conflicts(own)
    problems = [p for p in conflicts(merged) if p.severity == "error" or p in unprompted]
    if facts.api.name == "c":
        problems += _beyond_the_preload(facts, theirs, own)
    return merged, [*problems, *_refusals(facts, theirs, own, merged)]


def _beyond_the_preload(facts: Facts, theirs: Settings, own: Settings) -> Iterator[Problem]:
    """Keys that are not safe in a program that calls the C library."""
    assert facts.program
    remedy = "Remove the key, or set it in the program."
    is_known = facts.runtime.minor <= NEWEST_KNOWN_RUNTIME
    if "providers" in own and {*provider_names(own), *provider_names(theirs)} - {"cpu"}:
        yield own.error("providers", "a program in another language keeps its providers", remedy)
    for key in own.keys_under("env.arena"):
        yield own.error(key, "it would take the place of any allocator of the program's", remedy)
    for key in own.keys() & {*theirs.keys_under("free_dimensions"), OWN_POOL} & theirs.keys():
        if own[key] != theirs[key] and not can_be_made_anew(facts.program):
            yield own.error(key, "the program sets it in options that cannot be remade", remedy)
    if SAVED_MODEL in own and (facts.api.is_static or not can_be_made_anew(facts.program)):
        yield own.error(SAVED_MODEL, "no other process can open the model as this one does", remedy)
    if own.get(CACHE) and not why_not_cached(own):
        if not is_known:
            message = f"{facts.runtime.version} may have options that this ortcfg cannot see"
            yield own.error(CACHE, message, "Upgrade ortcfg.")
        for name in read_program(facts.program).others:
            yield own.error(CACHE, f"the program gives {name} a value that has no key", remedy)


def _merged_providers(theirs: Settings, own: Settings) -> tuple[Provider, ...]:
    """The profile's providers, each with the options that the program gave it too."""
    given = {provider.name: provider.options for provider in theirs.get("providers", ())}
    merged = []
    for provider in own["providers"]:
        options = dict(given.get(provider.name, ())) | dict(provider.options)
        merged.append(provider._replace(options=tuple(options.items())))
    return tuple(merged)


def _refusals(facts: Facts, theirs: Settings, own: Settings, merged: Settings) -> Iterator[Problem]:
    if AFFINITIES in theirs and AFFINITIES not in own and INTRA_THREADS in own:
        message = "the program pins each of its threads, so their number must stay"
        yield own.error(INTRA_THREADS, message, f"Set {AFFINITIES} too, or remove the key.")
    if SHRINKAGE in own and theirs.get(SHARED_ARENA) and not own.keys_under("env.arena"):
        message = "the program shares an allocator of its own, which may not be an arena"
        yield own.error(SHRINKAGE, message, "Remove the key.")
    if uses_shared_pool(theirs):
        message = "the program runs this session on a shared pool that it made itself"
        for key in sorted(own.keys() & {INTRA_THREADS, INTER_THREADS}):
            yield own.error(key, message, "Remove the key.")
    # Where the profile itself rules the cache out, `conflicts` has warned of it.
    if facts.program and own.get(CACHE) and not why_not_cached(own):
        obstacle = why_program_is_not_cached(facts.program, model_of(facts))
        if obstacle := obstacle or why_not_cached(merged):
            yield own.error(CACHE, obstacle, "A rule under models: can turn it off for this model.")
