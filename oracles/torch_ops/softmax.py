"""Softmax, LogSoftmax and Hardmax, and the losses that are built on them."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from ..lowering import lowering


def _register(op: str, along: Callable[[Tensor, int], Tensor]) -> None:
    lowering(op)(lambda x, *, axis: along(x.flatten(axis), -1).reshape(x.shape))
    lowering(op, since=13)(lambda x, *, axis: along(x, axis))


_register("Softmax", torch.softmax)
_register("LogSoftmax", torch.log_softmax)
_register("Hardmax", lambda x, dim: torch.zeros_like(x).scatter(dim, x.argmax(dim, True), 1) if x.numel() else x)


@lowering("NegativeLogLikelihoodLoss")
def likelihood_loss(
    scores: Tensor, labels: Tensor, weights: Tensor | None = None, *, reduction: str, ignore_index: int | None
) -> Tensor:
    ignored = -1 if ignore_index is None else ignore_index
    return F.nll_loss(scores, labels.long(), weights, ignore_index=ignored, reduction=reduction)


@lowering("SoftmaxCrossEntropyLoss")
def cross_entropy_loss(
    scores: Tensor, labels: Tensor, weights: Tensor | None = None, *, reduction: str, ignore_index: int | None
) -> tuple[Tensor, Tensor]:
    logs = scores.log_softmax(1)
    return likelihood_loss(logs, labels, weights, reduction=reduction, ignore_index=ignore_index), logs
