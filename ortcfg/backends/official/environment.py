"""A plan's `env.*` settings, as far as the official API's environment can safely take them."""

import sys

from ortcfg.backends.official.package import onnxruntime
from ortcfg.plan import process
from ortcfg.settings.areas.diagnostics import LOG_LEVELS
from ortcfg.settings.values import Settings, raise_errors
from ortcfg.support.locks import Lock

_in_force = Settings()
_changing = Lock()


def apply_to_environment(settings: Settings) -> None:
    global _in_force
    ort = onnxruntime()
    if sys.platform == "win32" and not settings.effective("env.telemetry"):
        ort.disable_telemetry_events()  # The library for Windows does not read the variable.
    with _changing:
        if _in_force.keys_under("env.arena"):
            raise_errors(
                process.contradicted(settings, _in_force, settings.keys_under("env.arena"))
            )
        late = process.late_settings(settings, _in_force)
        if "env.log_level" in late:
            ort.set_default_logger_severity(LOG_LEVELS.index(late["env.log_level"]))
        if late.keys_under("env.arena"):
            arena = ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR
            info = ort.OrtMemoryInfo("Cpu", arena, 0, ort.OrtMemType.DEFAULT)
            ort.create_and_register_allocator(info, ort.OrtArenaCfg(*process.arena_arguments(late)))
        _in_force = _in_force.updated(late)
