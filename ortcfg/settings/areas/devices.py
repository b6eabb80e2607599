"""Which devices and libraries compute the nodes."""

from ortcfg.settings.declaration import SettingSpec
from ortcfg.settings.kinds import FLAG, PATH, Integer, ListOf, Text
from ortcfg.settings.providers import PROVIDER, Provider

_ASSIGNMENTS = Text("devices, as 'gpu(a,b);cpu(c)'", r"(\s*[\w:]+\s*\([^();]+\)\s*(;|$))+")

_PLACEMENT = (
    SettingSpec(
        "providers",
        ListOf(PROVIDER),
        "Execution providers, the preferred one first. The CPU takes what they leave.",
        numerics="rounding",
        default=(Provider("cpu"),),
    ),
    SettingSpec(
        "custom_ops_libraries",
        ListOf(PATH, splitters=""),
        "Shared libraries that supply custom operators.",
    ),
    SettingSpec(
        "session.disable_cpu_ep_fallback",
        FLAG,
        "Fails the load when any node would run on the CPU.",
    ),
    SettingSpec(
        "session.node_partition_config_file", PATH, "Assigns nodes to streams.", writes=True
    ),
    SettingSpec(
        "session.resource_cuda_partitioning_settings",
        Text("'LIMIT_IN_KB,STATS_FILE', either of which may be blank", r"\d{0,15},[^,]*"),
        "Gives nodes to CUDA only until a budget of memory is spent.",
        since=21,
        numerics="rounding",
    ),
    SettingSpec(
        "session.layer_assignment_settings",
        _ASSIGNMENTS,
        "Chooses a device for nodes by their layer annotation.",
        since=25,
        numerics="rounding",
    ),
    SettingSpec(
        "session.name_based_layer_assignment",
        _ASSIGNMENTS,
        "Chooses a device for nodes by a part of their name.",
        since=28,
        numerics="rounding",
    ),
    SettingSpec(
        "ep.nnapi.partitioning_stop_ops",
        ListOf(Text("an operator type", r"\w+")),
        "Android's NNAPI takes no node from these operators onwards.",
        numerics="rounding",
    ),
)

_CUDA = (
    SettingSpec(
        "ep.cuda.fpa_intb_gemm",
        FLAG,
        "Uses CUDA's kernels for float inputs with integer weights.",
        since=31,
        numerics="rounding",
    ),
    SettingSpec(
        "ep.cuda.fpa_intb_profile_m",
        ListOf(Integer(1)),
        "The row counts that those kernels are tuned for at load.",
        since=31,
        numerics="rounding",
    ),
    SettingSpec(
        "ep.cuda.fpa_intb_dequant_gemm_min_m",
        Integer(),
        "From this row count, those kernels dequantize and call cuBLAS.",
        since=32,
        numerics="rounding",
    ),
    SettingSpec(
        "ep.cuda.gqa_workspace_max_total_sequence_length",
        Integer(),
        "The longest sequence to size the scratch memory of attention for.",
        since=31,
    ),
    SettingSpec(
        "ep.cuda.moe_packed_gpu_experts",
        Integer(),
        "Experts kept on the GPU for each MoEPacked node.",
        since=32,
        numerics="rounding",
    ),
)

SETTINGS = (*_PLACEMENT, *_CUDA)
