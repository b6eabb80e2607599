"""What a plan may ask of the environment, which a process makes only once."""

from collections.abc import Iterator

from ortcfg.errors import Problem
from ortcfg.machine.facts import TELEMETRY_SWITCH, forbids_telemetry
from ortcfg.plan.facts import Facts
from ortcfg.plan.plan import PlannedEnvironment, Step
from ortcfg.plan.planner.decision import Decision, profile_keys
from ortcfg.profiles.rules import settings_for
from ortcfg.settings.areas.diagnostics import LOG_LEVELS
from ortcfg.settings.areas.memory import SHARED_ARENA
from ortcfg.settings.areas.process import POOL_THREADS, WORKERS
from ortcfg.settings.areas.threads import OWN_POOL
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.conflicts import uses_shared_arena, uses_shared_pool
from ortcfg.settings.thread_counts import automatic_counts, with_counts
from ortcfg.settings.values import Settings, raise_errors

_CREATE_IT_FIRST = "Call ortcfg.environment(profile) before the first session, or remove the key."


def planned_environment(decision: Decision) -> PlannedEnvironment:
    in_force = _in_force(decision)
    after = in_force.updated(_late_settings(decision.settings, in_force))
    level = after.get("env.log_level")
    return PlannedEnvironment(
        before=decision.facts.environment,
        after=dict(after),
        log_level=None if level is None else LOG_LEVELS.index(level),
        pools=_steps_for_pools(after),
        arena=_arena_arguments(after) if after.keys_under("env.arena") else None,
    )


def pool_steps(profile: Settings, facts: Facts, is_pinned: bool) -> tuple[Step, ...]:
    """What a profile changes about a global pool that a program makes for itself."""
    settings, _ = settings_for(profile, None, ())
    if is_pinned and POOL_THREADS in settings:
        message = "the program pins each of its threads, so their number must stay"
        raise_errors([settings.error(POOL_THREADS, message, "Remove the key.")])
    return _steps_for_pools(with_counts(settings, automatic_counts(settings, facts.machine.cpus)))


def _steps_for_pools(settings: Settings) -> tuple[Step, ...]:
    keys = settings.keys_under("env.thread_pool")
    return tuple((key, str(CATALOGUE[key].setter), (settings[key],)) for key in keys)


def environment_problems(decision: Decision) -> Iterator[Problem]:
    """What the settings ask of the environment in vain. ORT would ignore it in silence."""
    settings, in_force = decision.settings, _in_force(decision)
    if in_force.keys_under("env.arena"):
        yield from _contradicted(settings, in_force, settings.keys_under("env.arena"))
    if decision.facts.api.owns_environment:
        yield from _unmet_wishes(settings.only(profile_keys(settings)), in_force, decision.facts)


def _in_force(decision: Decision) -> Settings:
    """What the environment has, or will be made with."""
    facts = decision.facts
    if facts.environment is None and facts.api.owns_environment:
        return _initial_settings(decision.settings, facts)
    return Settings().changed(facts.environment or {})


def _initial_settings(settings: Settings, facts: Facts) -> Settings:
    """All that the environment is made with. The arena is not among it: it is added later."""
    keys = ["env.log_level", "env.log_id", "env.telemetry", WORKERS]
    if pool_keys := settings.keys_under("env.thread_pool"):
        # Left to ORT, both pools would be sized for the host.
        keys += [POOL_THREADS, "env.thread_pool.inter_op_num_threads", *pool_keys]
    initial = Settings().changed({key: settings.effective(key) for key in keys})
    return with_counts(initial, automatic_counts(initial, facts.machine.cpus))


def _late_settings(settings: Settings, in_force: Settings) -> Settings:
    """What an environment that exists can still take from these settings, and does not have."""
    keys = []
    if settings.get("env.log_level") not in (None, in_force.get("env.log_level")):
        keys.append("env.log_level")
    if not in_force.keys_under("env.arena"):
        keys += settings.keys_under("env.arena")
    return settings.only(keys)


def _arena_arguments(settings: Settings) -> tuple[int, int, int, int]:
    """What both APIs describe an arena with: its limit, its strategy, and two chunk sizes."""
    key, leave_to_ort = "env.arena.extend_strategy", -1
    strategy = CATALOGUE[key].kind.native(settings[key]) if key in settings else leave_to_ort
    return settings.get("env.arena.max_mem", 0), strategy, leave_to_ort, leave_to_ort


def _unmet_wishes(settings: Settings, in_force: Settings, facts: Facts) -> Iterator[Problem]:
    has_pool = bool(in_force.keys_under("env.thread_pool"))
    has_arena = bool(in_force.keys_under("env.arena"))
    pool_keys, arena_keys = settings.keys_under("env.thread_pool"), settings.keys_under("env.arena")
    yield from _contradicted(settings, in_force, ["env.log_id", "env.telemetry", *pool_keys])
    if settings.get("env.telemetry") and forbids_telemetry(facts.machine.variables):
        remedy = f"Unset {TELEMETRY_SWITCH}, or remove the key."
        yield settings.warning("env.telemetry", f"{TELEMETRY_SWITCH} keeps it off", remedy)
    if uses_shared_pool(settings) and not has_pool and not pool_keys:
        yield settings.error(OWN_POOL, "there is no shared pool", "Set env.thread_pool.*.")
    if uses_shared_pool(settings) and has_pool and facts.was_forked:
        yield settings.error(
            pool_keys[0] if pool_keys else OWN_POOL,
            "the shared pool's threads did not survive the fork",
            "Open the first session after forking, or use a profile with its own threads.",
        )
    if uses_shared_arena(settings) and not has_arena and not arena_keys:
        yield settings.error(SHARED_ARENA, "there is no shared arena", "Set env.arena.*.")


def _contradicted(settings: Settings, in_force: Settings, keys: list[str]) -> Iterator[Problem]:
    for key in keys:
        if key in settings and settings[key] != in_force.get(key):
            current = repr(in_force[key]) if key in in_force else "unset"
            message = f"the process's environment exists already, and there it is {current}"
            yield settings.error(key, message, _CREATE_IT_FIRST)
