"""The names that onnxruntime's `disabled_optimizers` takes."""

import re
from collections.abc import Callable

from .logs import logged

# It logs these only as the two transformers that hold them.
RULES = """
    EliminateIdentity EliminateSlice EliminateDropout UnsqueezeElimination ExpandElimination CastElimination
    PreShapeNodeElimination NoopElimination DivMulFusion FuseReluClip GemmSumFusion GemmTransposeFusion NotWhereFusion
    ConvAddFusion ConvMulFusion ConvBNFusion Pad_Fusion MatMul_BatchNormalization_Fusion ClipQuantRewrite
    ReluQuantRewrite LabelEncoderFusion CastChainElimination
""".split()  # noqa: SIM905


def transformers(load_verbosely: Callable[[], object]) -> list[str]:
    """Those of this release and provider, in their order. It names them only in its log."""
    names = re.findall(r"GraphTransformer (\w+) modified", logged(load_verbosely))
    return [name for name in dict.fromkeys(names) if not name.endswith("RuleBasedTransformer")]
