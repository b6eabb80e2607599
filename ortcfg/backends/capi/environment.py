"""The process's one `OrtEnv`, with its shared thread pool and arena."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ortcfg.backends.capi import _run
from ortcfg.backends.capi._ffi import ffi
from ortcfg.backends.capi.library import Pointer, address, never_release, runtime
from ortcfg.backends.capi.table import CONSTANTS
from ortcfg.machine import telemetry
from ortcfg.machine.cpus import set_process_workers
from ortcfg.machine.facts import forbids_telemetry
from ortcfg.plan.facts import EnvironmentChanged
from ortcfg.plan.plan import PlannedEnvironment
from ortcfg.support.locks import Lock, Once


class Environment:
    """The process's `OrtEnv`. It is never released: that would race with daemon threads."""

    def __init__(self, planned: PlannedEnvironment) -> None:
        self._settings = planned.after
        self._process = os.getpid()
        self._has_arena = False
        self._arena_may_be_locked = False
        self._loads_on_huge_pages = 0
        if not self.telemetry:
            telemetry.switch_off()
        handle = self._create(planned)
        try:
            if not self.telemetry:
                runtime().call("DisableTelemetryEvents", handle)
        except BaseException:
            ffi.release(handle)
            raise
        self._handle = never_release(handle)
        set_process_workers(self._settings["env.workers"])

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
        is_forbidden = forbids_telemetry(os.environ)
        return self._settings["env.telemetry"] and not is_forbidden

    def __repr__(self) -> str:
        shown = (f"{key.removeprefix('env.')}={value!r}" for key, value in self._settings.items())
        return f"Environment({', '.join(shown)})"

    def _create(self, planned: PlannedEnvironment) -> Pointer:
        ort = runtime()
        if not planned.pools:
            return ort.own("CreateEnv", planned.log_level, self.log_id)
        pools = ort.own("CreateThreadingOptions")
        for _, function, arguments in planned.pools:
            ort.call(function, pools, *arguments)
        return ort.own("CreateEnvWithGlobalThreadPools", planned.log_level, self.log_id, pools)

    def _change(self, planned: PlannedEnvironment) -> None:
        if self._settings not in (planned.before, planned.after):
            raise EnvironmentChanged
        if planned.after["env.log_level"] != self.log_level:
            runtime().call("UpdateEnvWithCustomLogLevel", self._handle, planned.log_level)
        if planned.arena and (self._arena_may_be_locked or not self._has_arena):
            self._register_arena(planned.arena)
        self._settings = planned.after

    def _register_arena(self, arguments: tuple[int, ...]) -> None:
        """Make the shared arena. Sessions that use an earlier one keep that."""
        while self._loads_on_huge_pages:  # Until they end, our allocator has the arena's place.
            time.sleep(0.002)
        ort = runtime()
        arena = ort.own("CreateArenaCfg", *arguments)
        # With the device allocator's info, ORT would register no arena and drop the limit.
        info = _cpu_memory("OrtArenaAllocator")
        if self._has_arena:
            ort.call("UnregisterAllocator", self._handle, info)
        ort.call("CreateAndRegisterAllocator", self._handle, info, arena)
        self._has_arena, self._arena_may_be_locked = True, False

    @contextmanager
    def _sharing_huge_pages(self) -> Iterator[None]:
        """Make ours the shared allocator for as long as any session is being created with it."""
        ort = runtime()
        with _changing, _counting_loads:
            if self._has_arena:
                raise EnvironmentChanged
            if not self._loads_on_huge_pages:
                allocator = ffi.cast("OrtAllocator*", _run.huge_page_allocator())
                ort.call("RegisterAllocator", self._handle, allocator)
            self._loads_on_huge_pages += 1
        try:
            yield
        finally:
            with _counting_loads:
                if self._loads_on_huge_pages == 1:
                    ort.call("UnregisterAllocator", self._handle, _cpu_memory("OrtDeviceAllocator"))
                self._loads_on_huge_pages -= 1


def _cpu_memory(allocator_type: str) -> Pointer:
    memory_type = CONSTANTS["OrtMemTypeDefault"]
    return runtime().own("CreateCpuMemoryInfo", CONSTANTS[allocator_type], memory_type)


_environment: Once[Environment] = Once()
_changing = Lock()
_counting_loads = Lock()


def abandon_shared_arena() -> None:
    """Give later sessions a new arena, because a thread lost in a fork may hold this one's lock."""
    if environment := _environment.value:
        environment._arena_may_be_locked = environment._has_arena


def environment_facts() -> tuple[dict[str, Any] | None, bool]:
    """The settings in force, if there is an environment, and whether a parent process made it."""
    environment = _environment.value
    if environment is None:
        return None, False
    return environment._settings, environment._process != os.getpid()


def existing_environment() -> Environment | None:
    return _environment.value


def environment_for(planned: PlannedEnvironment) -> Environment:
    """The environment, made or changed as a plan says."""
    environment = _environment.get(lambda: Environment(planned))
    with _changing:
        environment._change(planned)
    return environment
