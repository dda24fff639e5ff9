"""Softmax, LogSoftmax and Hardmax, and the losses that are built on them."""

import math
from collections.abc import Callable

import numpy as np

from ..errors import require
from ..facts import note
from ..inference.rules import agree, check_rank, check_shape, normal_axis
from ..ir.dims import Shape
from ..ir.dtypes import INT64, precision
from ..ir.graph import TensorType
from ..numerics import bounds
from ..numerics.mode import skips_radii
from ..numerics.tensor import Tensor
from ..registry import operator
from .reduction import extreme_index, log_sum_exp, reshaped
from .slicing import checked_indices


def softmax_shape(x: TensorType, *, axis: int) -> Shape:
    normal_axis(axis, x.rank)
    return x.shape


def _less_peak(x: Tensor, axis: int) -> Tensor:
    """x less its maximum, rounded. The maximum's own error shifts a whole row, and so cancels."""
    shifted = x.value - x.value.max(axis, keepdims=True, initial=-np.inf)
    rounding = np.nan_to_num(-shifted, posinf=0.0) * (precision(x.dtype).eps / 2)
    return Tensor(shifted, x.dtype, x.radii + rounding).opened(np.isnan(shifted).any(axis, keepdims=True))


def softmax(x: Tensor, axis: int) -> Tensor:
    if skips_radii():
        return bounds.softmax(x, axis)
    shifted = _less_peak(bounds.masked(x, axis), axis)
    # Storing an exponential is the same as moving its argument by half an ULP of 1.
    return bounds.softmax(Tensor(shifted.value, x.dtype, shifted.radii + precision(x.dtype).eps / 2), axis)


def log_softmax(x: Tensor, axis: int) -> Tensor:
    shifted = _less_peak(bounds.masked(x, axis), axis)
    return bounds.sub(shifted, log_sum_exp(shifted, (axis,))).opened(x.ceiling is not None and ~(x.radii < np.inf))


def hardmax(x: Tensor, axis: int) -> Tensor:
    if x.size == 0:
        return x
    index, hot = extreme_index(x, axis), np.zeros(x.shape)
    np.put_along_axis(hot, index.value, 1.0, axis)
    return Tensor(hot, x.dtype).opened(index.radii > 0)


def _register(op: str, along: Callable[[Tensor, int], Tensor]) -> None:
    @operator(op, softmax_shape)
    def flattened(x: Tensor, *, axis: int) -> Tensor:
        return reshaped(along(x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:])), 1), x.shape)

    operator(op, softmax_shape, since=13)(lambda x, *, axis: along(x, axis))


_register("Softmax", softmax)
_register("LogSoftmax", log_softmax)
_register("Hardmax", hardmax)


def loss_shape(
    scores: TensorType, labels: TensorType, weights: TensorType | None = None, *, reduction: str
) -> list[Shape]:
    require(reduction in ("none", "sum", "mean"), f"the reduction {reduction!r} is not none, sum or mean")
    require(scores.rank >= 2, f"the scores have rank {scores.rank}, but need rank 2 or more")
    check_rank(labels, [scores.rank - 1], "the labels")
    check_shape(weights, scores.shape[1:2], "the weights")
    pairs = zip((scores.shape[0], *scores.shape[2:]), labels.shape)
    samples = tuple(agree(own, label, "the dims of the scores and the labels") for own, label in pairs)
    return [samples if reduction == "none" else (), scores.shape]


@operator("NegativeLogLikelihoodLoss", loss_shape)
def likelihood_loss(
    scores: Tensor, labels: Tensor, weights: Tensor | None = None, *, reduction: str, ignore_index: int | None
) -> Tensor:
    counted = np.full(labels.shape, True) if ignore_index is None else labels.exactly().astype(INT64) != ignore_index
    classes = checked_indices(labels[counted], scores.shape[1], negative=False)
    batch, *rest = np.nonzero(counted)
    losses = bounds.negate(scores[(batch, classes, *rest)])
    applied = Tensor(np.ones(classes.shape), scores.dtype) if weights is None else weights[classes]
    losses = losses if weights is None else bounds.mul(losses, applied)
    if reduction == "none":
        slots = np.where(counted, counted.cumsum().reshape(counted.shape), 0)
        return losses.moved(lambda array: np.concatenate([[0.0], array])[slots])
    summed = bounds.total(losses, None)
    return summed if reduction == "sum" else bounds.div(summed, bounds.total(applied, None))


@operator("SoftmaxCrossEntropyLoss", loss_shape)
def cross_entropy_loss(
    scores: Tensor, labels: Tensor, weights: Tensor | None = None, *, reduction: str, ignore_index: int | None
) -> list[Tensor]:
    logs = log_softmax(scores, 1)
    return [likelihood_loss(logs, labels, weights, reduction=reduction, ignore_index=ignore_index), logs]


note("Softmax LogSoftmax Hardmax", kin="softmax")
note("Hardmax", is_step=True)
