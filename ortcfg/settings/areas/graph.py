"""How the graph is rewritten, and which kernels compute it."""

from ortcfg.settings.declaration import SettingSpec
from ortcfg.settings.kinds import FLAG, PATH, Choice, Integer, ListOf, Restricted, Size, Text
from ortcfg.settings.optimizers import Optimizer

LEVEL = "session.graph_optimization_level"
DENORMALS = "session.set_denormal_as_zero"
DETERMINISTIC = "session.use_deterministic_compute"
DISABLED_OPTIMIZERS = "optimization.disable_specified_optimizers"

_OFFICIAL_LEVELS = {
    "disable_all": "disabled",
    "enable_basic": "basic",
    "enable_extended": "extended",
    "enable_layout": "layout",
    "enable_all": "all",
}

LEVELS = Choice(
    "disabled",
    "basic",
    "extended",
    "layout",
    "all",
    numbers=(0, 1, 2, 3, 99),
    aliases=_OFFICIAL_LEVELS | {f"ort_{name}": level for name, level in _OFFICIAL_LEVELS.items()},
    since={"layout": 23},
)

_OPTIMIZATION = (
    SettingSpec(
        LEVEL,
        LEVELS,
        "How far the graph is rewritten at load.",
        numerics="rounding",
        setter="SetSessionGraphOptimizationLevel",
        default="all",
    ),
    SettingSpec(
        "free_dimensions.*",
        Integer(1),
        "Fixes the size of a named dimension of the model's inputs.",
        numerics="rounding",
    ),
    SettingSpec(
        DISABLED_OPTIMIZERS,
        ListOf(Optimizer(), separator=";"),
        "Graph passes to skip.",
        numerics="rounding",
    ),
    SettingSpec(
        "optimization.enable_gelu_approximation",
        FLAG,
        "Replaces GELU with a quicker approximation.",
        numerics="yes",
    ),
    SettingSpec(
        "optimization.enable_cast_chain_elimination",
        FLAG,
        "Collapses consecutive casts, and with them the rounding in between.",
        since=23,
        numerics="yes",
    ),
    SettingSpec(
        "optimization.constant_folding_max_output_size_in_bytes",
        Size(),
        "A node with a larger result is not computed at load. 0 means no limit.",
        since=27,
        numerics="rounding",
    ),
    SettingSpec(
        "optimization.minimal_build_optimizations",
        Choice("save", "apply"),
        "Records, or keeps to, the passes that a minimal build of the runtime can use.",
        numerics="rounding",
    ),
    SettingSpec(
        "optimization.memory_optimizer_config",
        PATH,
        "The plan of subgraphs to recompute. Training builds only.",
    ),
    SettingSpec(
        "optimization.enable_memory_probe_recompute_config",
        Text("two numbers, as '1:0'", r"\d[:,]\d"),
        "How to search for subgraphs to recompute. Training builds only.",
    ),
    SettingSpec(
        "session.graph_optimizations_loop_level",
        Integer(0, 2),
        "Repeats the later passes: 0 never, 1 after a level 4 change, 2 after any from level 2.",
        since=23,
        numerics="rounding",
    ),
    SettingSpec(
        "session.disable_aot_function_inlining",
        FLAG,
        "Leaves the model's own functions unexpanded until nodes are assigned to providers.",
        numerics="rounding",
    ),
    SettingSpec(
        "session.enable_saved_runtime_optimizations",
        FLAG,
        "Replays the optimizations that a .ort file has recorded.",
        since=30,
        numerics="rounding",
    ),
    SettingSpec(
        "session.strict_shape_type_inference",
        FLAG,
        "A disagreement about a shape or type fails the load, where it would only warn.",
    ),
    SettingSpec(
        "session.allow_released_opsets_only",
        FLAG,
        "Refuses a model whose opset is still in development.",
    ),
)

_QUANTIZATION = (
    SettingSpec(
        "session.disable_quant_qdq",
        FLAG,
        "Keeps quantize/dequantize groups from being fused into integer kernels.",
        numerics="yes",
    ),
    SettingSpec(
        "session.disable_qdq_constant_folding",
        FLAG,
        "Keeps DequantizeLinear nodes out of constant folding.",
        since=26,
        numerics="rounding",
    ),
    SettingSpec(
        "session.disable_double_qdq_remover",
        FLAG,
        "Keeps quantize/dequantize pairs that follow each other.",
        numerics="yes",
    ),
    SettingSpec(
        "session.enable_quant_qdq_cleanup",
        FLAG,
        "Removes quantize/dequantize round trips left between float operators.",
        numerics="yes",
    ),
    SettingSpec(
        "session.qdqisint8allowed",
        FLAG,
        "Keeps signed int8 in fused groups, for a .ort file that will run on Arm.",
        numerics="yes",
    ),
    SettingSpec(
        "session.x64quantprecision",
        FLAG,
        "A slower integer matmul that cannot saturate on x86 without VNNI.",
        numerics="yes",
    ),
    SettingSpec(
        "session.qdq_matmulnbits_accuracy_level",
        Integer(0, 4),
        "The lowest precision for a dequantize and MatMul fused to MatMulNBits. 4 is int8.",
        numerics="yes",
    ),
    SettingSpec(
        "session.qdq_matmulnbits_block_size",
        Restricted(
            "-1, 0, or a power of two from 16 to 256",
            lambda size: size in (-1, 0, 16, 32, 64, 128, 256),
            -1,
            256,
        ),
        "The block length for that fusion when the weights have none. -1 lets ORT choose.",
        since=25,
        numerics="yes",
    ),
    SettingSpec(
        "session.enable_dq_matmulnbits_fusion",
        FLAG,
        "A further fusion of dequantize nodes to MatMulNBits, meant for TensorRT RTX.",
        since=25,
        numerics="yes",
    ),
)

_KERNELS = (
    SettingSpec(
        DETERMINISTIC,
        FLAG,
        "Prefers kernels that give the same bits every time.",
        numerics="rounding",
        setter="SetDeterministicCompute",
        default=False,
    ),
    SettingSpec(
        DENORMALS,
        FLAG,
        "Treats subnormal floats as zero, in this session only. x86 only.",
        numerics="yes",
    ),
    SettingSpec(
        "session.kernel_dispatch_policy",
        Choice("auto", "latency", "memory", "safe"),
        "What to prefer where a kernel has several variants.",
        since=32,
        numerics="rounding",
    ),
    SettingSpec(
        "session.gqa_value_layout",
        Choice("BNSH", "BNHS"),
        "The order of axes in the value cache of grouped-query attention.",
        since=30,
        numerics="yes",
    ),
    SettingSpec(
        "mlas.use_lut_gemm",
        FLAG,
        "Multiplies low-bit weights by table look-up.",
        since=24,
        numerics="yes",
    ),
    SettingSpec(
        "mlas.qnbit.force_fp32",
        FLAG,
        "4-bit matmuls on x86 compute in float32 and not int8, which suits large batches.",
        since=31,
        numerics="yes",
    ),
    SettingSpec(
        "mlas.enable_gemm_fastmath_arm64_bfloat16",
        FLAG,
        "Computes float32 matmuls in bfloat16. Arm64 only.",
        numerics="yes",
    ),
    SettingSpec(
        "mlas.disable_kleidiai",
        FLAG,
        "Avoids Arm's KleidiAI kernels, and the memory that they keep.",
        since=26,
        numerics="rounding",
    ),
    SettingSpec(
        "mlas.kleidiai.conv_igemm_max_work",
        Integer(),
        "Larger convolutions on Arm SME use plain GEMM. 0 leaves the choice to ORT.",
        since=28,
        numerics="rounding",
    ),
    SettingSpec(
        "mlas.nchwc_pointwise_conv_max_input_channel_batch",
        Integer(0, 65536),
        "Tunes blocked 1x1 convolutions. Declared because ORT aborts on a non-integer.",
        since=30,
        numerics="rounding",
    ),
)

SETTINGS = (*_OPTIMIZATION, *_QUANTIZATION, *_KERNELS)
