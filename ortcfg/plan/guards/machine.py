"""Whether settings can take effect with this runtime, on this machine."""

import os
from collections.abc import Iterator

from ortcfg.errors import PROFILE_DISCARDED, Problem, Source
from ortcfg.machine.cpus import allowed_cpus, is_confined
from ortcfg.machine.installed import RuntimeBuild
from ortcfg.machine.processor import is_x86
from ortcfg.machine.thread_limits import exceeded_limit
from ortcfg.plan.program import profile_keys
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

_CONFIG_FROM_MODEL = "ORT_LOAD_CONFIG_FROM_MODEL"


def machine_problems(settings: Settings, runtime: RuntimeBuild) -> Iterator[Problem]:
    """The settings must have their threads counted."""
    yield from _too_new(settings, runtime)
    yield from _forbidden_cpus(settings)
    yield from _thread_counts(settings)
    yield from missing_folders(settings)
    if settings.get(DENORMALS) and not is_x86():
        yield settings.error(DENORMALS, "ORT does this on x86 only", "Remove the key.")
    if profile_keys(settings) and os.environ.get(_CONFIG_FROM_MODEL, "").strip() not in ("", "0"):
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
        folder = os.path.dirname(settings.get(key, ""))
        if folder and not os.path.isdir(folder):
            yield settings.error(key, f"the folder '{folder}' does not exist", "Create it.")


def _forbidden_cpus(settings: Settings) -> Iterator[Problem]:
    pinned = {cpu for group in settings.get(AFFINITIES, ()) for cpu in cpus_of(group)}
    if pinned and (outside := pinned - allowed_cpus()):
        allowed = ", ".join(str(cpu + 1) for cpu in sorted(allowed_cpus()))
        message = f"CPU id {min(outside) + 1} is not one that this process may use"
        remedy = f"The allowed ids, counted from 1, are {allowed}."
        yield settings.error(AFFINITIES, message, remedy)


def _thread_counts(settings: Settings) -> Iterator[Problem]:
    own_pools = []
    if not uses_shared_pool(settings):
        own_pools.append(INTRA_THREADS)
        if settings.get(EXECUTION_MODE) == "parallel":
            own_pools.append(INTER_THREADS)
    if (unset := [key for key in own_pools if key not in settings]) and is_confined():
        message = "not set, so ORT sizes its pool for the host and not for this process's share"
        remedy = f"Set it to auto, which is {auto_threads().number} here."
        yield Problem(message, remedy, Source("ortcfg"), unset[0], severity="warning")

    shared = [key for key in settings.keys_under("env.thread_pool") if key.endswith("_threads")]
    # A pool's count includes the calling thread, which exists already.
    workers = {key: settings[key] - 1 for key in own_pools + shared if settings.get(key, 1) > 1}
    if workers and (room := exceeded_limit(sum(workers.values()))):
        message = f"{room.reason} leaves room for only {max(room.number, 0)} more threads"
        largest = max(workers, key=lambda key: workers[key])
        yield settings.error(largest, message, "Ask for fewer, or raise the limit.")
