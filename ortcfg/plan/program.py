"""Merging a profile with what a program has set on its own official session."""

import os
from collections.abc import Collection, Iterator

from ortcfg.errors import Problem, Source
from ortcfg.plan.plan import Program
from ortcfg.settings.areas.graph import DENORMALS
from ortcfg.settings.areas.memory import SHARED_ARENA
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
from ortcfg.settings.conflicts import conflicts, uses_shared_pool, why_not_cached
from ortcfg.settings.entries import Entry
from ortcfg.settings.providers import Provider
from ortcfg.settings.values import Settings

PROGRAM = Source("program")

_LIBRARIES = "custom_ops_libraries"

# Keys that the official API cannot take safely, and why.
_ONLY_FOR_SESSION = {
    "env.log_id": "the official API names its environment itself",
    DENORMALS: "through the official API, it changes the calling thread's floats for good",
}


def profile_keys(settings: Settings) -> list[str]:
    return [key for key, entry in settings.entries.items() if entry.source != PROGRAM]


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


def merge(
    program: Program, own: Settings, automatic: Collection[str]
) -> tuple[Settings, list[Problem]]:
    """The profile's keys win, and the program's others stay. An `automatic` count is a ceiling."""
    theirs = program.settings
    lower = [key for key in automatic if 0 < theirs.get(key, 0) <= own[key]]
    own = own.without(lower)
    if "providers" in own:
        own = own.changed({"providers": _merged_providers(theirs, own)})
    if _LIBRARIES in own and _LIBRARIES in theirs:
        # Without the program's own operators, its model would not load.
        libraries = map(os.path.abspath, (*theirs[_LIBRARIES], *own[_LIBRARIES]))
        own = own.changed({_LIBRARIES: tuple(dict.fromkeys(libraries))})
    merged = theirs.updated(own)

    # A warning that only the program's own settings bring about is nothing that its user can mend.
    unprompted = conflicts(own)
    problems = [p for p in conflicts(merged) if p.severity == "error" or p in unprompted]
    return merged, [*problems, *_refusals(program, own, merged)]


def _merged_providers(theirs: Settings, own: Settings) -> tuple[Provider, ...]:
    """The profile's providers, each with the options that the program gave it too."""
    given = {provider.name: provider.options for provider in theirs.get("providers", ())}
    merged = []
    for provider in own["providers"]:
        options = dict(given.get(provider.name, ())) | dict(provider.options)
        merged.append(provider._replace(options=tuple(options.items())))
    return tuple(merged)


def _refusals(program: Program, own: Settings, merged: Settings) -> Iterator[Problem]:
    theirs = program.settings
    for key, reason in _ONLY_FOR_SESSION.items():
        if own.get(key):
            yield own.error(key, reason, "Remove the key, or use ortcfg.Session.")
    if AFFINITIES in theirs and AFFINITIES not in own and INTRA_THREADS in own:
        message = "the program pins each of its threads, so their number must stay"
        yield own.error(INTRA_THREADS, message, f"Set {AFFINITIES} too, or remove the key.")
    if SHRINKAGE in own and theirs.get(SHARED_ARENA) and not own.keys_under("env.arena"):
        message = "the program shares an allocator of its own, which may not be an arena"
        yield own.error(SHRINKAGE, message, "Remove the key.")
    if uses_shared_pool(theirs):
        message = "the program runs this session on a shared pool that it made itself"
        for key in own.keys() & {INTRA_THREADS, INTER_THREADS}:
            yield own.error(key, message, "Remove the key.")
    # Where the profile itself rules the cache out, `conflicts` has warned of it.
    obstacle = program.why_not_cached or why_not_cached(merged)
    if own.get(CACHE) and obstacle and not why_not_cached(own):
        yield own.error(CACHE, obstacle, "A rule under models: can turn it off for this model.")
