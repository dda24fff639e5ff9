"""Elementary functions, rounding, powers, and the elementwise Sum, Mean and Clip."""

from collections.abc import Callable
from functools import reduce

import torch
from torch import Tensor

from ..lowering import lowering

_NAMED_ALIKE = (
    "Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Expm1 Floor Log Log1p Reciprocal Round Sign Sin Sinh Sqrt"
    " Tan Tanh"
)


def _unary(function: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    return lambda x: function(x).to(x.dtype)


for _op in _NAMED_ALIKE.split():
    lowering(_op)(_unary(getattr(torch, _op.lower())))

lowering("Sum")(lambda *operands: reduce(torch.add, operands))
lowering("Mean")(lambda *operands: torch.stack(torch.broadcast_tensors(*operands)).mean(0))
lowering("Clip", since=6)(lambda x, *, min, max: x.double().clamp(min, max).to(x.dtype))


@lowering("Clip", since=11)
def clip(x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    return x if low is None and high is None else torch.clamp(x, low, high)


@lowering("Pow")
def power(x: Tensor, y: Tensor) -> Tensor:
    if x.dtype == y.dtype:
        return torch.pow(x, y)
    # torch would promote to a type that may hold neither operand, such as float16 for an int64.
    common = torch.float64 if x.is_floating_point() or y.is_floating_point() else torch.int64
    return torch.pow(x.to(common), y.to(common)).to(x.dtype)
