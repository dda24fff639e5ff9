"""Operators as Triton kernels. docs/triton.md describes them. This module imports neither torch nor Triton."""

from collections.abc import Callable

from ..ir.dtypes import COMMON, FLOAT64, DType
from ..registry import F, Function, Table

_UP_TO_FLOAT64 = """
    Abs Add Div Max Min Mod Mul Neg Sub
    Concat Constant Expand Flatten Gather Identity Reshape Shape Size Slice Squeeze Transpose Unsqueeze opdiff::Roll
    ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare
"""
_UP_TO_FLOAT32 = """
    Softmax LogSoftmax
    LayerNormalization RMSNormalization SimplifiedLayerNormalization
    com.microsoft::LayerNormalization com.microsoft::SimplifiedLayerNormalization
    com.microsoft::SkipLayerNormalization com.microsoft::SkipSimplifiedLayerNormalization
    MatMul Gemm com.microsoft::FusedMatMul com.microsoft::FusedGemm com.microsoft::FusedMatMulBias
    com.microsoft::MatMulNBits
    RotaryEmbedding com.microsoft::RotaryEmbedding
    Attention com.microsoft::MultiHeadAttention com.microsoft::GroupQueryAttention
    com.microsoft::Attention com.microsoft::FusedAttention
"""
_DTYPES = frozenset(COMMON)

COVERED: dict[str, frozenset[DType]] = {
    **dict.fromkeys(_UP_TO_FLOAT64.split(), _DTYPES),
    **dict.fromkeys(_UP_TO_FLOAT32.split(), _DTYPES - {FLOAT64}),
}
"""The operators that have a launcher, each with the element types that it takes wherever its schema does."""

LAUNCHERS: Table[Function] = Table(f"{__package__}.ops")
"""Called like the torch lowerings. They take and give contiguous tensors."""


def launcher(*ops: str, since: int = 1, dialect: str | None = None) -> Callable[[F], F]:
    def register(function: F) -> F:
        for op in ops:
            LAUNCHERS.add(op, function, since, dialect)
        return function

    return register
