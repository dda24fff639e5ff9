"""Comparisons, boolean and bitwise operators, and Where."""

import torch
from torch import Tensor

from ..lowering import lowering

lowering("Equal")(lambda a, b: a == b)
lowering("Greater")(lambda a, b: a > b)
lowering("GreaterOrEqual")(lambda a, b: a >= b)
lowering("Less")(lambda a, b: a < b)
lowering("LessOrEqual")(lambda a, b: a <= b)
lowering("And", "BitwiseAnd")(lambda a, b: a & b)
lowering("Or", "BitwiseOr")(lambda a, b: a | b)
lowering("Xor", "BitwiseXor")(lambda a, b: a ^ b)
lowering("Not", "BitwiseNot")(lambda x: ~x)
lowering("Where")(lambda condition, a, b: torch.where(condition, a, b))
lowering("BitShift")(lambda x, amount, *, direction: x << amount if direction == "LEFT" else x >> amount)
lowering("IsNaN")(lambda x: x.isnan())


@lowering("IsInf")
def is_inf(x: Tensor, *, detect_negative: int, detect_positive: int) -> Tensor:
    return (x.isneginf() & bool(detect_negative)) | (x.isposinf() & bool(detect_positive))
