"""The names that onnxruntime's `disabled_optimizers` takes."""

import re
from collections.abc import Callable, Sequence

from .logs import logged

# It logs these only as the two transformers that hold them.
RULES = """
    EliminateIdentity EliminateSlice EliminateDropout UnsqueezeElimination ExpandElimination CastElimination
    PreShapeNodeElimination NoopElimination DivMulFusion FuseReluClip GemmSumFusion GemmTransposeFusion NotWhereFusion
    ConvAddFusion ConvMulFusion ConvBNFusion Pad_Fusion MatMul_BatchNormalization_Fusion ClipQuantRewrite
    ReluQuantRewrite LabelEncoderFusion CastChainElimination
""".split()  # noqa: SIM905


def transformers(load_verbosely: Callable[[Sequence[str]], object]) -> list[str]:
    """Returns those of this release and provider that can be disabled, in their order. Only its log has them."""

    def run_without(disabled: Sequence[str]) -> list[str]:
        return re.findall(r"GraphTransformer (\w+) modified", logged(lambda: load_verbosely(disabled)))

    names = [name for name in dict.fromkeys(run_without(())) if not name.endswith("RuleBasedTransformer")]
    # Some, such as CastFloat16Transformer, run whatever is disabled, and so with the optimizer off too.
    fixed = run_without(names)
    return [name for name in names if name not in fixed]
