"""Whether settings can take effect with this runtime, on this machine."""

from collections.abc import Iterator
from pathlib import Path

from ortcfg.errors import PROFILE_DISCARDED, Problem, Source
from ortcfg.machine.facts import RuntimeBuild
from ortcfg.plan.facts import Facts
from ortcfg.plan.planner.decision import profile_keys
from ortcfg.settings.areas.diagnostics import PROFILE_PREFIX, PROFILING
from ortcfg.settings.areas.graph import DENORMALS
from ortcfg.settings.areas.model_files import SAVED_MODEL
from ortcfg.settings.areas.threads import (
    AFFINITIES,
    EXECUTION_MODE,
    INTER_THREADS,
    INTRA_THREADS,
    cpus_of,
)
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.conflicts import uses_shared_pool
from ortcfg.settings.thread_counts import auto_threads
from ortcfg.settings.values import Settings
from ortcfg.support.dependencies import ask

_CONFIG_FROM_MODEL = "ORT_LOAD_CONFIG_FROM_MODEL"


def machine_problems(settings: Settings, facts: Facts) -> Iterator[Problem]:
    """The settings must have their threads counted."""
    machine = facts.machine
    yield from _too_new(settings, facts.runtime)
    yield from _forbidden_cpus(settings, set(machine.cpus.allowed))
    yield from _thread_counts(settings, facts)
    yield from missing_folders(settings)
    if settings.get(DENORMALS) and not machine.is_x86:
        yield settings.error(DENORMALS, "ORT does this on x86 only", "Remove the key.")
    reads_the_model = machine.variables.get(_CONFIG_FROM_MODEL, "").strip() not in ("", "0")
    if profile_keys(settings) and reads_the_model:
        source = Source(f"environment variable {_CONFIG_FROM_MODEL}")
        message = "ONNX Runtime would discard the whole profile"
        yield Problem(message, "Unset the variable.", source, code=PROFILE_DISCARDED)


def _too_new(settings: Settings, runtime: RuntimeBuild) -> Iterator[Problem]:
    for key, value in settings.items():
        if (needed := CATALOGUE[key].needs(value)) > runtime.minor:
            message = f"needs ONNX Runtime 1.{needed} or later, and {runtime.version} is installed"
            yield settings.error(key, message, "Upgrade onnxruntime, or remove the key.")


def missing_folders(settings: Settings) -> Iterator[Problem]:
    """Without its folder, a trace is lost in silence."""
    keys = [SAVED_MODEL, PROFILE_PREFIX] if settings.get(PROFILING) else [SAVED_MODEL]
    for key in keys:
        # A prefix may end with its folder's slash, so a letter stands in for the rest of the name.
        folder = Path(settings.get(key, "") + "x").parent
        if key in settings and not ask("is_folder", folder):
            yield settings.error(key, f"the folder '{folder}' does not exist", "Create it.")


def _forbidden_cpus(settings: Settings, allowed_cpus: set[int]) -> Iterator[Problem]:
    pinned = {cpu for group in settings.get(AFFINITIES, ()) for cpu in cpus_of(group)}
    if pinned and (outside := pinned - allowed_cpus):
        allowed = ", ".join(str(cpu + 1) for cpu in sorted(allowed_cpus))
        message = f"CPU id {min(outside) + 1} is not one that this process may use"
        remedy = f"The allowed ids, counted from 1, are {allowed}."
        yield settings.error(AFFINITIES, message, remedy)


def _own_pools(settings: Settings) -> list[str]:
    if uses_shared_pool(settings):
        return []
    is_parallel = settings.get(EXECUTION_MODE) == "parallel"
    return [INTRA_THREADS, INTER_THREADS] if is_parallel else [INTRA_THREADS]


def new_threads(settings: Settings) -> dict[str, int]:
    """How many threads each pool starts. Its count includes the caller, which exists already."""
    shared = [key for key in settings.keys_under("env.thread_pool") if key.endswith("_threads")]
    pools = _own_pools(settings) + shared
    return {key: settings[key] - 1 for key in pools if settings.get(key, 1) > 1}


def _thread_counts(settings: Settings, facts: Facts) -> Iterator[Problem]:
    cpus = facts.machine.cpus
    if (unset := [key for key in _own_pools(settings) if key not in settings]) and cpus.is_confined:
        message = "not set, so ORT sizes its pool for the host and not for this process's share"
        remedy = f"Set it to auto, which is {auto_threads(cpus).number} here."
        yield Problem(message, remedy, Source("ortcfg"), unset[0], severity="warning")

    workers = new_threads(settings.only(profile_keys(settings)))
    for limit in facts.refused("threads"):
        if workers and sum(workers.values()) > limit.number:
            message = f"{limit.reason} leaves room for only {max(limit.number, 0)} more threads"
            largest = max(workers, key=lambda key: workers[key])
            yield settings.error(largest, message, "Ask for fewer, or raise the limit.")
