"""Options of every call to `run`."""

from ortcfg.settings.areas.diagnostics import SEVERITY
from ortcfg.settings.declaration import SettingSpec
from ortcfg.settings.kinds import FLAG, PATH, TEXT, Choice, Integer, ListOf, Text

SHRINKAGE = "run.memory.enable_memory_arena_shrinkage"

_POWER_MODES = Choice(
    "burst",
    "sustained_high_performance",
    "high_performance",
    "balanced",
    "default",
    "low_balanced",
    "high_power_saver",
    "power_saver",
    "low_power_saver",
    "extreme_power_saver",
)

_DECLARED = (
    SettingSpec(
        SHRINKAGE,
        ListOf(Text("a device, as cpu:0 or gpu:0", r"cpu(:0)?|gpu(:\d{1,3})?"), separator=";"),
        "Arenas that give their wholly unused regions back after each run.",
    ),
    SettingSpec("run.logid", TEXT, "A tag on each run's log lines.", setter="RunOptionsSetRunTag"),
    SettingSpec(
        "run.log_severity_level",
        SEVERITY,
        "The lowest severity that a run logs. -1 follows the session.",
        setter="RunOptionsSetRunLogSeverityLevel",
    ),
    SettingSpec(
        "run.log_verbosity_level",
        Integer(),
        "The detail of a run's verbose logs, in debug builds of the runtime.",
        setter="RunOptionsSetRunLogVerbosityLevel",
    ),
    SettingSpec(
        "run.disable_synchronize_execution_providers",
        FLAG,
        "A run returns without waiting for the device, so outputs may not be ready.",
    ),
    SettingSpec(
        "run.gpu_graph_id",
        Integer(-1),
        "The captured GPU graph that a run records or replays. -1 captures nothing.",
    ),
    SettingSpec(
        "run.qnn.htp_perf_mode", _POWER_MODES, "The Qualcomm NPU's power mode during a run."
    ),
    SettingSpec(
        "run.qnn.htp_perf_mode_post_run",
        _POWER_MODES,
        "The Qualcomm NPU's power mode after a run.",
    ),
    SettingSpec("run.qnn.rpc_control_latency", Integer(), "Latency target of calls to that NPU."),
    SettingSpec("run.qnn.lora_config", PATH, "A LoRA adapter for QNN.", since=24, numerics="yes"),
)

SETTINGS = tuple(setting._replace(shapes_graph=False) for setting in _DECLARED)
