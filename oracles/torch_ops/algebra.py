"""Einsum and Det."""

import torch
from torch import Tensor

from ..lowering import lowering


@lowering("Einsum")
def einsum(*operands: Tensor, equation: str) -> Tensor:
    # torch sums integers into int64, and cannot then multiply them with narrower ones.
    return torch.einsum(equation, *(x if x.is_floating_point() else x.long() for x in operands)).to(operands[0].dtype)


@lowering("Det")
def det(x: Tensor) -> Tensor:
    return torch.linalg.det(x.to(torch.promote_types(x.dtype, torch.float32))).to(x.dtype)
