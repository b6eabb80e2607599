"""What a plan may ask of the environment, which a process makes only once."""

import os
from collections.abc import Iterator

from ortcfg.errors import Problem
from ortcfg.settings.areas.memory import SHARED_ARENA
from ortcfg.settings.areas.process import POOL_THREADS, WORKERS
from ortcfg.settings.areas.threads import OWN_POOL
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.conflicts import uses_shared_arena, uses_shared_pool
from ortcfg.settings.thread_counts import automatic_counts, with_counts
from ortcfg.settings.values import Settings

TELEMETRY_SWITCH = "ORT_DISABLE_TELEMETRY"

_CREATE_IT_FIRST = "Call ortcfg.environment(profile) before the first session, or remove the key."


def switch_telemetry_off() -> None:
    # Only this variable, set before the first environment exists, stops all of it. putenv
    # leaves os.environ as the user had it.
    os.putenv(TELEMETRY_SWITCH, "1")


def telemetry_is_forbidden() -> bool:
    return os.environ.get(TELEMETRY_SWITCH, "").lower() in ("1", "true", "yes", "on")


def initial_settings(settings: Settings) -> Settings:
    """All that the environment is made with. The arena is not among it: it is added later."""
    keys = ["env.log_level", "env.log_id", "env.telemetry", WORKERS]
    if pool_keys := settings.keys_under("env.thread_pool"):
        # Left to ORT, both pools would be sized for the host.
        keys += [POOL_THREADS, "env.thread_pool.inter_op_num_threads", *pool_keys]
    initial = Settings().changed({key: settings.effective(key) for key in keys})
    return with_counts(initial, automatic_counts(initial))


def late_settings(settings: Settings, in_force: Settings) -> Settings:
    """What an environment that exists can still take from these settings, and does not have."""
    keys = []
    if settings.get("env.log_level") not in (None, in_force.get("env.log_level")):
        keys.append("env.log_level")
    if not in_force.keys_under("env.arena"):
        keys += settings.keys_under("env.arena")
    return settings.only(keys)


def arena_arguments(settings: Settings) -> tuple[int, int, int, int]:
    """What both APIs describe an arena with: its limit, its strategy, and two chunk sizes."""
    key, leave_to_ort = "env.arena.extend_strategy", -1
    strategy = CATALOGUE[key].kind.native(settings[key]) if key in settings else leave_to_ort
    return settings.get("env.arena.max_mem", 0), strategy, leave_to_ort, leave_to_ort


def unmet_wishes(settings: Settings, in_force: Settings, was_forked: bool) -> Iterator[Problem]:
    """What these settings ask of the environment in vain. ORT would ignore it in silence."""
    has_pool = bool(in_force.keys_under("env.thread_pool"))
    has_arena = bool(in_force.keys_under("env.arena"))
    pool_keys, arena_keys = settings.keys_under("env.thread_pool"), settings.keys_under("env.arena")
    fixed = ["env.log_id", "env.telemetry", *pool_keys]
    if has_arena:
        fixed += arena_keys
    yield from contradicted(settings, in_force, fixed)
    if settings.get("env.telemetry") and telemetry_is_forbidden():
        remedy = f"Unset {TELEMETRY_SWITCH}, or remove the key."
        yield settings.warning("env.telemetry", f"{TELEMETRY_SWITCH} keeps it off", remedy)
    if uses_shared_pool(settings) and not has_pool and not pool_keys:
        yield settings.error(OWN_POOL, "there is no shared pool", "Set env.thread_pool.*.")
    if uses_shared_pool(settings) and has_pool and was_forked:
        yield settings.error(
            pool_keys[0] if pool_keys else OWN_POOL,
            "the shared pool's threads did not survive the fork",
            "Open the first session after forking, or use a profile with its own threads.",
        )
    if uses_shared_arena(settings) and not has_arena and not arena_keys:
        yield settings.error(SHARED_ARENA, "there is no shared arena", "Set env.arena.*.")


def contradicted(settings: Settings, in_force: Settings, keys: list[str]) -> Iterator[Problem]:
    for key in keys:
        if key in settings and settings[key] != in_force.get(key):
            current = repr(in_force[key]) if key in in_force else "unset"
            message = f"the process's environment exists already, and there it is {current}"
            yield settings.error(key, message, _CREATE_IT_FIRST)
