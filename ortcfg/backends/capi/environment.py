"""The process's one `OrtEnv`, with its shared thread pool and arena."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from ortcfg.backends.capi import _run
from ortcfg.backends.capi._ffi import ffi
from ortcfg.backends.capi.library import Pointer, address, never_release, runtime
from ortcfg.backends.capi.table import CONSTANTS
from ortcfg.plan import process
from ortcfg.settings.areas.diagnostics import LOG_LEVELS
from ortcfg.settings.areas.process import WORKERS
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.conflicts import uses_shared_arena
from ortcfg.settings.thread_counts import set_process_workers
from ortcfg.settings.values import Settings, enforce
from ortcfg.support.locks import Lock, Once


class Environment:
    """The process's `OrtEnv`. It is never released: that would race with daemon threads."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._process = os.getpid()
        self._has_arena = False
        self._arena_may_be_locked = False
        if not self.telemetry:
            process.switch_telemetry_off()
        handle = self._create()
        try:
            if not self.telemetry:
                runtime().call("DisableTelemetryEvents", handle)
        except BaseException:
            ffi.release(handle)
            raise
        self._handle = never_release(handle)
        set_process_workers(settings[WORKERS])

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
        return self._settings["env.telemetry"] and not process.telemetry_is_forbidden()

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

    def _apply_late_settings(self, settings: Settings) -> None:
        """Give a plan what it asks of the environment, or raise."""
        was_forked = self._process != os.getpid()
        enforce(process.unmet_wishes(settings, self._settings, was_forked))
        late = process.late_settings(settings, self._settings)
        if "env.log_level" in late:
            level = LOG_LEVELS.index(late["env.log_level"])
            runtime().call("UpdateEnvWithCustomLogLevel", self._handle, level)
        if late.keys_under("env.arena"):
            self._register_arena(late)
        elif self._arena_may_be_locked and uses_shared_arena(settings):
            self._register_arena(self._settings)
        self._settings = self._settings.updated(late)

    def _register_arena(self, settings: Settings) -> None:
        """Make the shared arena. Sessions that use an earlier one keep that."""
        ort = runtime()
        arena = ort.own("CreateArenaCfg", *process.arena_arguments(settings))
        # With the device allocator's info, ORT would register no arena and drop the limit.
        info = _cpu_memory("OrtArenaAllocator")
        with _shared_allocator:
            if self._has_arena:
                ort.call("UnregisterAllocator", self._handle, info)
            ort.call("CreateAndRegisterAllocator", self._handle, info, arena)
            self._has_arena, self._arena_may_be_locked = True, False

    @contextmanager
    def _sharing_huge_pages(self) -> Iterator[bool]:
        """Make ours the shared allocator while a session is created. It yields whether it could.

        An environment has room for one shared CPU allocator, and the arena has the first claim.
        """
        ort = runtime()
        with _shared_allocator:
            if not self._has_arena:
                allocator = ffi.cast("OrtAllocator*", _run.huge_page_allocator())
                ort.call("RegisterAllocator", self._handle, allocator)
                try:
                    yield True
                finally:
                    ort.call("UnregisterAllocator", self._handle, _cpu_memory("OrtDeviceAllocator"))
                return
        yield False


def _cpu_memory(allocator_type: str) -> Pointer:
    memory_type = CONSTANTS["OrtMemTypeDefault"]
    return runtime().own("CreateCpuMemoryInfo", CONSTANTS[allocator_type], memory_type)


_environment: Once[Environment] = Once()
_changing = Lock()
_shared_allocator = Lock()


def abandon_shared_arena() -> None:
    """Give later sessions a new arena, because a thread lost in a fork may hold this one's lock."""
    if environment := _environment.value:
        environment._arena_may_be_locked = environment._has_arena


def environment_for(settings: Settings) -> Environment:
    """The environment, made with a plan's settings if it is new, and held to them if it is not."""
    environment = _environment.get(lambda: Environment(process.initial_settings(settings)))
    with _changing:
        environment._apply_late_settings(settings)
    return environment
