"""The names that onnxruntime's `disabled_optimizers` takes."""

import os
import re
import tempfile
from collections.abc import Callable

# It logs these only as the two transformers that hold them.
RULES = """
    EliminateIdentity EliminateSlice EliminateDropout UnsqueezeElimination ExpandElimination CastElimination
    PreShapeNodeElimination NoopElimination DivMulFusion FuseReluClip GemmSumFusion GemmTransposeFusion NotWhereFusion
    ConvAddFusion ConvMulFusion ConvBNFusion Pad_Fusion MatMul_BatchNormalization_Fusion ClipQuantRewrite
    ReluQuantRewrite LabelEncoderFusion CastChainElimination
""".split()  # noqa: SIM905


def transformers(load_verbosely: Callable[[], object]) -> list[str]:
    """Those of this release and provider, in their order. It names them only in its log."""
    with tempfile.TemporaryFile() as log:
        stderr = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            load_verbosely()
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
        log.seek(0)
        names = re.findall(r"GraphTransformer (\w+) modified", log.read().decode(errors="replace"))
    return [name for name in dict.fromkeys(names) if not name.endswith("RuleBasedTransformer")]
