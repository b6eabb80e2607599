"""A plan's `env.*` settings, as far as the official API's environment can safely take them."""

import sys
from typing import Any

from ortcfg.backends.official.package import onnxruntime
from ortcfg.plan.facts import EnvironmentChanged
from ortcfg.plan.plan import Plan
from ortcfg.support.locks import Lock

_in_force: dict[str, Any] = {}
_changing = Lock()


def in_force() -> dict[str, Any]:
    return _in_force


def apply_to_environment(plan: Plan) -> None:
    global _in_force
    ort, planned = onnxruntime(), plan.environment
    if sys.platform == "win32" and not plan.settings.get("env.telemetry"):
        ort.disable_telemetry_events()  # The library for Windows does not read the variable.
    with _changing:
        if _in_force not in (planned.before, planned.after):
            raise EnvironmentChanged
        if planned.after.get("env.log_level") != _in_force.get("env.log_level"):
            ort.set_default_logger_severity(planned.log_level)
        if planned.arena and not any(key.startswith("env.arena.") for key in _in_force):
            arena = ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR
            info = ort.OrtMemoryInfo("Cpu", arena, 0, ort.OrtMemType.DEFAULT)
            ort.create_and_register_allocator(info, ort.OrtArenaCfg(*planned.arena))
        _in_force = planned.after
