"""Whether settings can take effect with this runtime, on this machine."""

import os
from collections.abc import Iterator

from ortcfg.errors import Problem, Source
from ortcfg.machine.cpus import allowed_cpus, is_confined
from ortcfg.machine.processor import is_x86
from ortcfg.machine.thread_limits import room_for_threads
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


def machine_problems(settings: Settings, version: str) -> Iterator[Problem]:
    """`settings` have their threads counted. `version` is that of the runtime."""
    yield from _too_new(settings, version)
    yield from _threads(settings)
    yield from _missing_folders(settings)
    if settings.get(DENORMALS) and not is_x86():
        yield settings.error(DENORMALS, "ORT does this on x86 only", "Remove the key.")
    if settings and os.environ.get(_CONFIG_FROM_MODEL, "").strip() not in ("", "0"):
        source = Source(f"environment variable {_CONFIG_FROM_MODEL}")
        yield Problem("ONNX Runtime would discard the whole profile", "Unset the variable.", source)


def _too_new(settings: Settings, version: str) -> Iterator[Problem]:
    for key, value in settings.items():
        if (needed := CATALOGUE[key].needs(value)) > int(version.split(".")[1]):
            message = f"needs ONNX Runtime 1.{needed} or later, and {version} is installed"
            yield settings.error(key, message, "Upgrade onnxruntime, or remove the key.")


def _missing_folders(settings: Settings) -> Iterator[Problem]:
    """Without its folder, a trace is lost in silence."""
    for key in (SAVED_MODEL, *[PROFILE_PREFIX] * bool(settings.get(PROFILING))):
        if not os.path.isdir(folder := os.path.dirname(settings.get(key, "")) or "."):
            yield settings.error(key, f"the folder '{folder}' does not exist", "Create it.")


def _threads(settings: Settings) -> Iterator[Problem]:
    pinned = set().union(*map(cpus_of, settings.get(AFFINITIES, ())))
    if outside := pinned - allowed_cpus():
        allowed = ", ".join(str(cpu + 1) for cpu in sorted(allowed_cpus()))
        message = f"CPU id {min(outside) + 1} is not one that this process may use"
        yield settings.error(
            AFFINITIES, message, f"The allowed ids, counted from 1, are {allowed}."
        )

    parallel = settings.get(EXECUTION_MODE) == "parallel"
    own = [] if uses_shared_pool(settings) else [INTRA_THREADS, *[INTER_THREADS] * parallel]
    if (unset := [key for key in own if key not in settings]) and is_confined():
        message = "not set, so ORT sizes its pool for the host and not for this process's share"
        remedy = f"Set it to auto, which is {auto_threads().number} here."
        yield Problem(message, remedy, Source("ortcfg"), unset[0], severity="warning")

    shared = [key for key in settings.keys_under("env.thread_pool") if key.endswith("_threads")]
    workers = {key: settings[key] - 1 for key in own + shared if settings.get(key, 1) > 1}
    if workers and (room := room_for_threads()) and sum(workers.values()) > room.number:
        message = f"{room.reason} leaves room for only {max(room.number, 0)} more threads"
        key = max(workers, key=workers.__getitem__)
        yield settings.error(key, message, "Ask for fewer, or raise the limit.")
