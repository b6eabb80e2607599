"""The graph passes that can be disabled by name. ORT ignores a name that it does not know."""

from typing import Any

from ortcfg.settings.kinds import Invalid, Text
from ortcfg.support.spelling import did_you_mean

_ESCAPE = "unchecked:"

# As the runtimes from 1.20 to 1.32 name their transformers and rewrite rules.
OPTIMIZERS = frozenset(
    """
    AttentionFusion Avx2WeightS8ToU8Transformer BiasDropoutFusion BiasGeluFusion
    BiasSkipLayerNormFusion BiasSoftmaxFusion CastChainElimination CastElimination
    ClipQuantRewrite CommonSubexpressionElimination ConstantFolding ConstantSharing
    ConvActivationFusion ConvAddActivationFusion ConvAddFusion ConvBNFusion ConvMulFusion
    DQMatMulNBitsFusion DivMulFusion DoubleQDQPairsRemover DynamicQuantizeMatMulFusion
    EliminateDropout EliminateIdentity EliminateSlice EmbedLayerNormFusion ExpandElimination
    FastGeluFusion FreeDimensionOverrideTransformer FuseFp16InitializerToFp32NodeTransformer
    FuseReluClip GatherSliceToSplitFusion GatherToSliceFusion GeluApproximation GeluFusionL1
    GeluFusionL2 GemmActivationFusion GemmSumFusion GemmTransposeFusion
    GroupQueryAttentionFusion GroupQueryAttentionPreNormFusion LabelEncoderFusion
    LayerNormFusionL1 LayerNormFusionL2 Level1_RuleBasedTransformer Level2_RuleBasedTransformer
    MatMulActivationFusion MatMulAddFusion MatMulIntegerToFloatFusion MatMulNBitsFusion
    MatMulNBitsMlpFusion MatMulNBitsQLoRAFusion MatMulNBitsQkvFusion MatMulScaleFusion
    MatMul_BatchNormalization_Fusion MatmulTransposeFusion NchwcTransformer NhwcTransformer
    NoopElimination NotWhereFusion Pad_Fusion PreShapeNodeElimination QDQFinalCleanupTransformer
    QDQPropagationTransformer QDQS8ToU8Transformer QDQSelectorActionTransformer QuickGeluFusion
    ReluQuantRewrite ReshapeFusion RocmBlasAltImpl SimplifiedLayerNormFusion SkipLayerNormFusion
    SliceConcatToSpaceToDepthFusion SwiGluFusion TransposeOptimizer
    TransposeOptimizer_CPUExecutionProvider UnsqueezeElimination WeightBiasQuantization
    WhereDummyDq
    """.split()
)

# The runtime runs these twice, under two names, and ignores the name that its docs use.
_RUN_TWICE = ("GeluFusion", "LayerNormFusion")


class Optimizer(Text):
    def __init__(self) -> None:
        super().__init__("the name of a graph optimizer", rf"({_ESCAPE})?\w+")

    def parse(self, value: Any) -> str:
        name = super().parse(value)
        if name in OPTIMIZERS or name in _RUN_TWICE or name.startswith(_ESCAPE):
            return name
        newer = f"If a newer runtime has added it, write '{_ESCAPE}{name}'."
        nearest = did_you_mean(name, [*OPTIMIZERS, *_RUN_TWICE])
        raise Invalid("no such optimizer", f"{nearest} {newer}".strip())

    def text(self, value: str) -> str:
        return f"{value}L1;{value}L2" if value in _RUN_TWICE else value.removeprefix(_ESCAPE)
