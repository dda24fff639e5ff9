"""Random operators."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..lowering import lowering, torch_dtype


def _blank(x: Tensor, dtype: int | None) -> Tensor:
    return torch.empty_like(x, dtype=None if dtype is None else torch_dtype(dtype))


@lowering("RandomUniform")
def uniform(*, shape: Sequence[int], dtype: int, low: float, high: float) -> Tensor:
    return torch.empty(shape, dtype=torch_dtype(dtype)).uniform_(low, high)


@lowering("RandomNormal")
def normal(*, shape: Sequence[int], dtype: int, mean: float, scale: float) -> Tensor:
    return torch.empty(shape, dtype=torch_dtype(dtype)).normal_(mean, scale)


lowering("RandomUniformLike")(lambda x, *, dtype, low, high: _blank(x, dtype).uniform_(low, high))
lowering("RandomNormalLike")(lambda x, *, dtype, mean, scale: _blank(x, dtype).normal_(mean, scale))
lowering("Bernoulli")(lambda x, *, dtype: torch.bernoulli(x).to(_blank(x, dtype).dtype))


@lowering("Multinomial")
def multinomial(x: Tensor, *, dtype: int, sample_size: int) -> Tensor:
    if not sample_size:
        raise NotImplementedError("torch draws at least one sample")
    return torch.multinomial(x.double().softmax(1), sample_size, replacement=True).to(torch_dtype(dtype))


@lowering("Dropout")
def dropout(
    x: Tensor, share: Tensor | None = None, training: Tensor | None = None, *, version: int
) -> tuple[Tensor, ...]:
    ratio = 0.5 if share is None else share.item()
    if training is not None and bool(training) and ratio:
        return torch.native_dropout(x, ratio, True)
    return torch.dropout(x, ratio, False), torch.ones_like(x, dtype=torch.bool if version >= 10 else x.dtype)
