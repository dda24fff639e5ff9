"""The steps that every attention operator shares. Here a tensor is laid out as [batch, head, position, channel]."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import InvalidModel, require
from ..inference.rules import check_rank, differ, divide_exactly
from ..ir.dims import Dim, Shape, at_most
from ..ir.dtypes import FLOAT32, Array, DType, accumulator, precision
from ..ir.graph import TensorType
from ..numerics import bounds
from ..numerics.tensor import Tensor, concatenate


def padded(inputs: Sequence[Any], count: int) -> list[Any]:
    """A node's inputs, with None for the optional ones that it omits at the end."""
    return [*inputs, *[None] * (count - len(inputs))]


def split_shape(x: TensorType, heads: int | None, what: str) -> Shape:
    """The shape that `split_heads` gives."""
    check_rank(x, [3], what)
    if heads is None or heads < 1:
        raise InvalidModel(f"{what} has rank 3 and so needs a positive number of heads, not {heads}")
    batch, length, hidden = x.shape
    return batch, heads, length, divide_exactly(hidden, heads, f"the hidden size of {what} over its heads")


def check_positive(dim: Dim, what: str) -> None:
    require(not at_most(dim, 0), f"{what} is {dim}, but must be positive")


def check_paired(first: object, second: object, names: str) -> None:
    require((first is None) == (second is None), f"{names} must be given together")


def check_score_bias(bias: TensorType | None, scores: Shape) -> None:
    """The contrib operators stretch a bias over the batch and the heads only."""
    if bias is None or bias.dims is None:
        return
    pairs = enumerate(zip(bias.dims, scores))
    if len(bias.dims) != 4 or any(differ(dim, goal) and (axis > 1 or differ(dim, 1)) for axis, (dim, goal) in pairs):
        raise InvalidModel(f"attention_bias has shape {list(bias.dims)}, but the scores have {list(scores)}")


def split_heads(x: Tensor, heads: int) -> Tensor:
    batch, length, hidden = x.shape
    return x.reshape(batch, length, heads, hidden // heads).swapaxes(1, 2)


def merge_heads(x: Tensor) -> Tensor:
    batch, heads, length, size = x.shape
    return x.swapaxes(1, 2).reshape(batch, length, heads * size)


def repeat_heads(x: Tensor, heads: int) -> Tensor:
    """Gives each query head the key or value head of its group."""
    return x if x.shape[1] == heads else x.moved(lambda array: np.repeat(array, heads // x.shape[1], 1))


def appended(past: Tensor | None, new: Tensor) -> Tensor:
    return new if past is None else concatenate([past, new], 2)


def _finite(x: Tensor) -> Tensor:
    # Whether a hidden key's infinity turns into NaN depends on whether an implementation skips it or weighs it by 0.
    return x.opened(~np.isfinite(x.value))


def scaled_scores(query: Tensor, key: Tensor, scale: float | None, softcap: float = 0.0) -> Tensor:
    """scale * Q K^T, whether the scale goes on the product, on one operand, or by its root on both."""
    scale = 1 / math.sqrt(query.shape[-1]) if scale is None else scale
    query, key = _finite(query), _finite(key).swapaxes(-1, -2)
    # The standard's own definition takes the root in float32, whatever the type of the operands.
    root = bounds.rounded(math.sqrt(abs(scale)), 0.0, FLOAT32)
    root = bounds.convert(root, query.dtype)
    scores = bounds.matmul(bounds.mul(query, root), bounds.mul(key, bounds.negate(root) if scale < 0 else root))
    unscaled = np.abs(query.value) @ np.abs(key.value)
    return capped(scores.opened(unscaled >= precision(query.dtype).largest), softcap)


def capped(scores: Tensor, softcap: float) -> Tensor:
    return bounds.mul(bounds.tanh(bounds.div(scores, softcap)), softcap) if softcap else scores


def biased(scores: Tensor, bias: Tensor | None, visible: Any = True) -> Tensor:
    """Unlike in `bounds.add`, a sum near the lowest float stays constrained: that is how masks are often written."""
    if bias is None:
        return scores
    eps, underflow, largest = precision(scores.dtype)
    value = scores.value + bias.value
    rounding = np.where(np.isfinite(value), np.abs(scores.value) * eps + np.abs(bias.value) * eps + underflow, 0.0)
    result = bounds.with_ceiling(
        Tensor(value, scores.dtype, scores.radii + bias.radii + rounding), np.add, scores, bias
    )
    # Where the sum overflows to -inf, the key is still hidden if any other of its row is left.
    sunk = (-value - largest) + scores.radii + bias.radii > largest * (eps / 8)
    lost = np.isfinite(value) & sunk & (sunk | ~np.asarray(visible)).all(-1, keepdims=True)
    return result.opened(((result.upper > largest) & ~np.isnan(value)) | lost)


def hidden_as(filler: float, scores: Tensor, visible: Any) -> Tensor:
    """An open score stays open though hidden: adding -inf to a NaN does not hide it."""
    radii = scores.radii
    result = Tensor(
        np.where(visible, scores.value, filler), scores.dtype, np.where(visible | ~(radii < np.inf), radii, 0)
    )
    return result if scores.ceiling is None else result.below(np.maximum(scores.ceiling, filler))


def attention_weights(scores: Tensor, visible: Any = True, sink: Tensor | None = None) -> Tensor:
    """The softmax over the visible keys, and zeros where there are none. A sink is one more logit, with no value."""
    logits = bounds.masked(hidden_as(-np.inf, scores, visible), -1)
    keys = scores.shape[-1]
    if sink is not None:
        logits = concatenate([logits, sink.broadcast_to((*scores.shape[:-1], 1))], -1)
    weights = bounds.softmax(logits, -1)
    known = (logits.radii < np.inf).all(-1, keepdims=True)
    # Logits too coarse to rank still give weights between 0 and 1.
    radius = np.where(known & np.isfinite(weights.value), np.fmin(weights.radii, 1.0), np.inf)
    blind = known & ~np.broadcast_to(visible, scores.shape).any(-1, keepdims=True)
    return Tensor(np.where(blind, 0.0, weights.value), scores.dtype, np.where(blind, 0.0, radius))[..., :keys]


def weighted_values(weights: Tensor, values: Tensor, coarsest: DType | None = None) -> Tensor:
    """weights @ values. However uncertain the weights, a row of them that sums to 1 stays within the values' range."""
    values = _finite(values)
    # A streaming kernel sums first, with weights of up to 1 each, and divides last.
    unnormalized = np.abs(values.value).sum(-2, keepdims=True)
    result = bounds.matmul(weights, values).opened(unnormalized >= precision(accumulator(values.dtype)).largest)
    keys = values.shape[-2]
    if not keys:
        return result
    low, high = (
        (values.value - values.radii).min(-2, keepdims=True),
        (values.value + values.radii).max(-2, keepdims=True),
    )
    eps, underflow, _ = precision(coarsest or weights.dtype)
    slack = 4 * eps + keys * underflow + (keys + 24) * precision(accumulator(coarsest or weights.dtype)).eps
    reach: Array = np.maximum(high - result.value, result.value - low) + np.maximum(high, -low) * slack
    whole = (weights.value.sum(-1, keepdims=True) > 1 - 1e-9) & (weights.radii < np.inf).all(-1, keepdims=True)
    sharper = whole & (reach + keys * underflow < result.radii) & (result.radii < np.inf)
    return Tensor(result.value, result.dtype, np.where(sharper, reach + keys * underflow, result.radii))
