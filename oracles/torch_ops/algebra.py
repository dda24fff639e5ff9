"""Einsum and Det."""

import torch
from torch import Tensor

from ..lowering import lowering

lowering("Einsum")(lambda *operands, equation: torch.einsum(equation, *operands).to(operands[0].dtype))


@lowering("Det")
def det(x: Tensor) -> Tensor:
    return torch.linalg.det(x.to(torch.promote_types(x.dtype, torch.float32))).to(x.dtype)
