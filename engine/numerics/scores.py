"""What the classical models of `ai.onnx.ml` share: features, labels, and the last transform of their scores."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from ..errors import Undefined, require
from ..inference.rules import check_rank
from ..ir.dims import Dim
from ..ir.dtypes import FLOAT32, INT64, STRING, Array
from ..ir.graph import TensorType
from . import bounds
from .answers import OneOf
from .tensor import Tensor, stack

TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")
_NEAR_ZERO = 1e-6
_probit = np.vectorize(lambda p: NormalDist().inv_cdf(p) if 0 < p < 1 else np.nan, [float])


def rows_and_features(x: TensorType) -> tuple[Dim, Dim]:
    """A vector is one row."""
    check_rank(x, [1, 2], "X")
    return (x.shape[0] if x.rank == 2 else 1), x.shape[-1]


def as_rows(x: Tensor) -> Tensor:
    return x if x.rank == 2 else x[None]


def check_transform(name: str) -> None:
    require(name in TRANSFORMS, f"post_transform {name!r} is not one of {', '.join(TRANSFORMS)}")


def only_one(attributes: Mapping[str, Any], prefix: str) -> Array:
    """The one list or tensor that is set, among the attributes that begin so."""
    named = {name: each for name, each in attributes.items() if name.startswith(prefix) and each is not None}
    given = {name: each for name, each in named.items() if not isinstance(each, tuple) or each}
    require(len(given) == 1, f"exactly one of the attributes {prefix}* is needed, but {len(given)} are set")
    [(name, value)] = given.items()
    dtype = STRING if "string" in name else FLOAT32 if "float" in name else INT64 if "int" in name else None
    array = np.asarray(value, dtype)
    require(array.ndim == 1, f"{name} has rank {array.ndim}, but must be a list")
    return array


def class_labels(attributes: Mapping[str, Any]) -> Array:
    labels = only_one(attributes, "classlabels_")
    if len(set(labels.tolist())) < max(len(labels), 2):
        raise Undefined("a classifier needs two or more labels, all different")
    return labels


def constants(values: Sequence[float] | None, *shape: int) -> Tensor:
    """Zeros if the attribute is not set."""
    return Tensor(np.reshape(values, shape) if values else np.zeros(shape), FLOAT32, given=True)


def transformed(scores: Tensor, name: str) -> Tensor:
    """Of a matrix with a row for each example."""
    if name == "SOFTMAX_ZERO":
        is_zero = (scores.value == 0) & (scores.radii == 0)
        is_unsure = (~is_zero & ~(np.abs(scores.value) > scores.radii + _NEAR_ZERO)).any(1, keepdims=True)
        return bounds.softmax(bounds.where(is_zero, -np.inf, scores), 1).opened(is_unsure)
    if name == "PROBIT":
        # Through the inverse error function, the argument is 2p - 1, which is rounded.
        eps = 2.0**-23
        result = bounds.pointwise(_probit, Tensor(scores.value, scores.dtype, scores.radii + eps), floor=4.0)
        return result.opened(np.isnan(result.value))
    return bounds.softmax(scores, 1) if name == "SOFTMAX" else bounds.sigmoid(scores) if name == "LOGISTIC" else scores


def label_of(labels: Array, best: Array, rivals: Array) -> Tensor:
    """`rivals` marks, in each row, the classes that may be the top one."""
    result, several = Tensor(labels[best], labels.dtype), rivals.sum(1) > 1
    if not several.any():
        return result
    options = (Tensor(np.where(rivals[:, at], labels[at], result.value), labels.dtype) for at in range(len(labels)))
    return result.limited_to(OneOf(several, (result, *options)))


def may_lead(scores: Tensor) -> Array:
    least = np.max(scores.value - scores.radii, 1, keepdims=True, initial=-np.inf)
    return np.asarray(~(scores.value + scores.radii < least))


def classified(scores: Tensor, labels: Array, transform: str, silent: Array | bool = False) -> list[Tensor]:
    """The top label and the transformed scores. A class that is `silent` has no vote, and may be passed over."""
    rivals = may_lead(scores) | (may_lead(bounds.where(silent, -np.inf, scores)) if np.any(silent) else False)
    final = transformed(scores, transform)
    if transform == "SOFTMAX_ZERO":
        rivals |= may_lead(final)
    return [label_of(labels, scores.value.argmax(1), rivals), final]


def classified_by_one(score: Tensor, labels: Array, transform: str, is_share: bool = False) -> list[Tensor]:
    """Two classes with one score, the second's. If `is_share`, it is a probability, and otherwise a margin."""
    turn = 0.5 if is_share and transform == "NONE" else 0.0
    ends = score.value - score.radii, score.value + score.radii
    # Without a transform, a margin may be taken for a probability.
    rivals = np.stack([~(ends[0] > (0.5 if transform != "LOGISTIC" else turn)), ~(ends[1] <= turn)], 1)
    label = label_of(labels, (score.value > turn).astype(INT64), rivals)
    margins = stack([bounds.negate(score), score], 1)
    if transform != "NONE":
        return [label, transformed(margins, transform).opened(transform != "LOGISTIC")]
    shares = stack([bounds.sub(1.0, score), score], 1)
    return [label, shares if is_share else margins.or_else(np.array([True, False]), shares)]
