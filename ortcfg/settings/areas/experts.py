"""Mixture-of-experts models: counting the experts' use, and splitting them over GPU and host."""

from ortcfg.settings.declaration import SettingSpec
from ortcfg.settings.kinds import AUTO, FLAG, PATH, TEXT, Choice, Integer, Kind, Number, Size, Text

_BUDGET = Size(words={AUTO: AUTO})

_COUNTING = (
    SettingSpec(
        "session.enable_moe_expert_counting", FLAG, "Counts how often each expert is chosen."
    ),
    SettingSpec(
        "session.enable_moe_expert_statistics", FLAG, "Counts the experts' use and logs it."
    ),
    SettingSpec("session.moe_expert_counter_alpha", Number(0, 1), "The decay of those counts."),
    SettingSpec("session.moe_expert_counter_beta", Number(0, 1), "The increment of those counts."),
    SettingSpec("session.moe_expert_counter_state_file", PATH, "Starting values of those counts."),
)


def _offload(name: str, kind: Kind, help: str) -> SettingSpec:
    return SettingSpec(f"session.moe.offload.{name}", kind, help, since=32)


# The settings of this group move work between devices, whose kernels round differently.
_PLACEMENT = (
    _offload("mode", Choice("disabled", "auto", "required"), "Splits experts over GPU and host."),
    _offload(
        "cpu_execution",
        Choice("auto", "enabled", "disabled"),
        "Whether experts kept on the host also compute there.",
    ),
    _offload("placement", Choice("static", "adaptive"), "Whether the GPU's experts follow use."),
    _offload("device_expert_bytes", _BUDGET, "GPU memory for experts' weights.")._replace(
        alias="session.moe.offload.gpu_budget_bytes"
    ),
    _offload("gpu_device_mem_limit", Size(), "All the GPU memory to plan with. 0 is no limit."),
    _offload("reserve_device_bytes", _BUDGET, "GPU memory to leave free for other uses."),
    _offload("async_max_tokens", Integer(), "The token count that parts decode from prefill."),
    _offload("popularity_file", PATH, "Figures of the experts' use, to guide their placement."),
    _offload(
        "node_overrides",
        Text("limits, as 'node:max_resident_slots=8;...'", r"([^;]+:\w+=\w+(,\w+=\w+)*(;|$))+"),
        "GPU limits for single nodes.",
    ),
)

_RESOURCES = (
    _offload("host_expert_bytes", _BUDGET, "Host memory for experts' weights."),
    _offload("device_working_bytes", Size(1), "The most scratch memory on the GPU."),
    _offload("host_working_bytes", Size(1), "The most scratch memory on the host."),
    _offload("pinned_bytes", _BUDGET, "The most pinned memory on the host."),
    _offload("budget_group", TEXT, "Sessions that name the same group share one budget."),
    _offload("allow_file_backing", FLAG, "Lets experts' weights stay mapped from their file."),
    _offload("cpu_threads", Integer(0, 1024), "Threads for the experts that compute on the CPU."),
    _offload("prefill_wave_experts", Integer(1), "Experts copied to the GPU at once in prefill."),
)

_PRUNING = (
    _offload("min_expert_weight", Number(0, 1), "Drops experts with a lower routing weight."),
    _offload("skip_tail_cold_only", FLAG, "Drops only experts that are not on the GPU."),
    SettingSpec(
        "ep.cpu.qmoe_deferred_scale",
        FLAG,
        "3-bit and 4-bit expert kernels on the CPU scale the sums, not each weight.",
        since=32,
    ),
)

SETTINGS = (
    *(setting._replace(since=31) for setting in _COUNTING),
    *(setting._replace(numerics="rounding") for setting in _PLACEMENT),
    *_RESOURCES,
    *(setting._replace(numerics="yes") for setting in _PRUNING),
)
