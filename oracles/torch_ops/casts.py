"""Conversions between element types."""

import torch
from torch import Tensor

from ..lowering import lowering, torch_dtype


def converted(x: Tensor, dtype: torch.dtype, saturate: int = 1) -> Tensor:
    if x.dtype == dtype or not dtype.is_floating_point or dtype.itemsize > 1:
        return x.to(dtype)
    if dtype == torch.float8_e8m0fnu:
        raise NotImplementedError("torch has no rounding modes for float8_e8m0fnu")
    largest = torch.finfo(dtype).max
    if saturate:
        return x.double().clamp(-largest, largest).to(dtype)
    if dtype == torch.float8_e4m3fn:
        raise NotImplementedError("torch always saturates float8_e4m3fn")
    return x.to(dtype)


lowering("Cast")(lambda x, *, to, saturate=1: converted(x, torch_dtype(to), saturate))
lowering("CastLike")(lambda x, like, *, saturate=1: converted(x, like.dtype, saturate))
lowering("BitCast")(lambda x, *, to: x.view(torch_dtype(to)))
