"""Broadcasting arithmetic."""

from functools import reduce

import torch
from torch import Tensor

from ..lowering import lowering

lowering("Add")(lambda a, b: a + b)
lowering("Sub")(lambda a, b: a - b)
lowering("Mul")(lambda a, b: a * b)
lowering("Neg")(lambda x: -x)
lowering("Abs")(lambda x: x.abs())
lowering("Max")(lambda *operands: reduce(torch.maximum, operands))
lowering("Min")(lambda *operands: reduce(torch.minimum, operands))


@lowering("Div")
def div(a: Tensor, b: Tensor) -> Tensor:
    return torch.div(a, b, rounding_mode=None if a.is_floating_point() else "trunc")


@lowering("Mod")
def mod(a: Tensor, b: Tensor, *, fmod: int) -> Tensor:
    return torch.fmod(a, b) if fmod else torch.remainder(a, b)
