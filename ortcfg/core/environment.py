"""The process's one `OrtEnv`, with its shared thread pool and arena."""

import os
from collections.abc import Iterator
from typing import Any

from ortcfg.core._ffi import ffi
from ortcfg.core.library import Pointer, address, never_release, runtime
from ortcfg.core.table import CONSTANTS
from ortcfg.errors import Problem
from ortcfg.settings.areas.diagnostics import LOG_LEVELS
from ortcfg.settings.areas.memory import SHARED_ARENA
from ortcfg.settings.areas.process import POOL_THREADS, WORKERS
from ortcfg.settings.areas.threads import OWN_POOL
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.conflicts import uses_shared_arena, uses_shared_pool
from ortcfg.settings.kinds import AUTO
from ortcfg.settings.thread_counts import with_thread_counts
from ortcfg.settings.values import Settings, enforce
from ortcfg.support.locks import Lock, Once

TELEMETRY_SWITCH = "ORT_DISABLE_TELEMETRY"

_DEFAULTS = {"env.log_level": "warning", "env.log_id": "ortcfg", "env.telemetry": False, WORKERS: 1}
# Left to ORT, both pools would be sized for the host.
_POOL_DEFAULTS = {POOL_THREADS: AUTO, "env.thread_pool.inter_op_num_threads": 1}
_LEAVE_TO_ORT = -1
_CREATE_IT_FIRST = "Call ortcfg.environment(profile) before the first session, or remove the key."


def switch_telemetry_off() -> None:
    # Only this variable, set before the first environment exists, stops all of it. putenv
    # leaves os.environ as the user had it.
    os.putenv(TELEMETRY_SWITCH, "1")


def telemetry_is_forbidden() -> bool:
    return os.environ.get(TELEMETRY_SWITCH, "").lower() in ("1", "true", "yes", "on")


class Environment:
    """The process's `OrtEnv`. It is never released: that would race with daemon threads."""

    def __init__(self, settings: Settings) -> None:
        asked = {key: settings[key] for key in settings.keys_under("env")}
        pool = _POOL_DEFAULTS if settings.keys_under("env.thread_pool") else {}
        fixed = {key: value for key, value in asked.items() if not key.startswith("env.arena.")}
        self._settings = with_thread_counts(Settings().changed(_DEFAULTS | pool | fixed))
        self._process = os.getpid()
        if not self.telemetry:
            switch_telemetry_off()
        handle = self._create()
        try:
            if not self.telemetry:
                runtime().call("DisableTelemetryEvents", handle)
        except BaseException:
            ffi.release(handle)
            raise
        self._handle = never_release(handle)

    @property
    def address(self) -> int:
        return address(self._handle)

    @property
    def log_level(self) -> str:
        return str(self._settings["env.log_level"])

    @property
    def log_id(self) -> str:
        return str(self._settings["env.log_id"])

    @property
    def telemetry(self) -> bool:
        return self._settings["env.telemetry"] and not telemetry_is_forbidden()

    def __repr__(self) -> str:
        shown = ", ".join(f"{key}={value!r}" for key, value in self._settings.under("env").items())
        return f"Environment({shown})"

    def _create(self) -> Pointer:
        ort, level = runtime(), LOG_LEVELS.index(self.log_level)
        pool_keys = self._settings.keys_under("env.thread_pool")
        if not pool_keys:
            return ort.own("CreateEnv", level, self.log_id)
        pools = ort.own("CreateThreadingOptions")
        for key in pool_keys:
            ort.call(str(CATALOGUE[key].setter), pools, self._settings[key])
        return ort.own("CreateEnvWithGlobalThreadPools", level, self.log_id, pools)

    def _grant(self, settings: Settings) -> None:
        """Give a profile what it asks of the environment, or raise. ORT would ignore it."""
        enforce(self._refusals(settings))
        granted: dict[str, Any] = {}
        if (level := settings.get("env.log_level", self.log_level)) != self.log_level:
            runtime().call("UpdateEnvWithCustomLogLevel", self._handle, LOG_LEVELS.index(level))
            granted["env.log_level"] = level
        if settings.keys_under("env.arena") and not self._settings.keys_under("env.arena"):
            self._register_arena(settings)
            granted |= {key: settings[key] for key in settings.keys_under("env.arena")}
        self._settings = self._settings.changed(granted)

    def _refusals(self, settings: Settings) -> Iterator[Problem]:
        has_pool = bool(self._settings.keys_under("env.thread_pool"))
        has_arena = bool(self._settings.keys_under("env.arena"))
        pool_keys, arena_keys = map(settings.keys_under, ("env.thread_pool", "env.arena"))
        for key in ["env.log_id", "env.telemetry", *pool_keys, *(arena_keys if has_arena else [])]:
            if key in settings and settings[key] != self._settings.get(key):
                current = repr(self._settings[key]) if key in self._settings else "unset"
                message = f"the process's environment exists already, and there it is {current}"
                yield settings.error(key, message, _CREATE_IT_FIRST)
        if settings.get("env.telemetry") and telemetry_is_forbidden():
            yield settings.warning("env.telemetry", f"{TELEMETRY_SWITCH} wins", "Unset one.")
        if uses_shared_pool(settings) and not has_pool and not pool_keys:
            yield settings.error(OWN_POOL, "there is no shared pool", "Set env.thread_pool.*.")
        if uses_shared_pool(settings) and has_pool and self._process != os.getpid():
            yield settings.error(
                next(iter(pool_keys), OWN_POOL),
                "the shared pool's threads did not survive the fork",
                "Open the first session after forking, or use a profile with its own threads.",
            )
        if uses_shared_arena(settings) and not has_arena and not arena_keys:
            yield settings.error(SHARED_ARENA, "there is no shared arena", "Set env.arena.*.")

    def _register_arena(self, settings: Settings) -> None:
        ort, key = runtime(), "env.arena.extend_strategy"
        strategy = CATALOGUE[key].kind.native(settings[key]) if key in settings else _LEAVE_TO_ORT
        limit = settings.get("env.arena.max_mem", 0)
        arena = ort.own("CreateArenaCfg", limit, strategy, _LEAVE_TO_ORT, _LEAVE_TO_ORT)
        # With the device allocator's info, ORT would register no arena and drop the limit.
        info = ort.own(
            "CreateCpuMemoryInfo", CONSTANTS["OrtArenaAllocator"], CONSTANTS["OrtMemTypeDefault"]
        )
        ort.call("CreateAndRegisterAllocator", self._handle, info, arena)


_environment: Once[Environment] = Once()
_granting = Lock()


def environment_for(settings: Settings) -> Environment:
    """The environment, made with these settings if it is new, and held to them if it is not."""
    settings = fit_threads(settings)
    environment = _environment.get(lambda: Environment(settings))
    with _granting:
        environment._grant(settings)
    return environment


def process_workers() -> int:
    """`env.workers` for profiles that do not set it."""
    return int(_environment.value._settings[WORKERS]) if _environment.value else 1


def fit_threads(settings: Settings) -> Settings:
    return with_thread_counts(settings, process_workers())
