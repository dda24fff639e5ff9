"""Running sums and products along an axis."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..lowering import ints, lowering


def _register(op: str, scan: Callable[[Tensor, int], Tensor], identity: int) -> None:
    @lowering(op)
    def running(x: Tensor, axis: Tensor, *, exclusive: int, reverse: int) -> Tensor:
        [dim] = ints(axis)
        y = scan(x.flip(dim) if reverse else x, dim).to(x.dtype)
        if exclusive and y.numel():
            y = y.roll(1, dim).index_fill(dim, torch.tensor([0]), identity)
        return y.flip(dim) if reverse else y


_register("CumSum", torch.cumsum, 0)
_register("CumProd", torch.cumprod, 1)
lowering("LogCumSumExp")(lambda x, *, axis: x.logcumsumexp(axis))
