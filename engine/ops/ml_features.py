"""The operators of `ai.onnx.ml` that prepare numeric features."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import Undefined, require
from ..facts import note
from ..inference.rules import agree, check_rank, same_shape
from ..ir.dims import Shape, product, total
from ..ir.dtypes import FLOAT32, FLOAT64, FLOATS, limits
from ..ir.graph import TensorType
from ..numerics import bounds, scores
from ..numerics.tensor import Tensor, concatenate
from ..registry import operator
from .casts import converted
from .slicing import checked_indices


def _check_per_feature(x: TensorType, count: int, what: str) -> None:
    require(count, f"{what} is missing")
    if count > 1:
        require(x.rank, f"a scalar has no {count} features")
        agree(x.shape[-1], count, f"the features and {what}")


def _per_feature(values: Any) -> Any:
    return np.reshape(values, -1 if len(values) > 1 else ())


def scaler_shape(x: TensorType, *, offset: Sequence[float] | None, scale: Sequence[float] | None) -> Shape:
    require(len(offset or ()) == len(scale or ()), "offset and scale differ in length")
    _check_per_feature(x, len(scale or ()), "scale")
    if len(scale or ()) > 1:
        check_rank(x, [1, 2], "X, with a scale for each feature,")
    return x.shape


@operator("ai.onnx.ml::Scaler", scaler_shape)
def scaler(x: Tensor, *, offset: Sequence[float], scale: Sequence[float]) -> Tensor:
    shifted = bounds.sub(converted(x, FLOAT32), Tensor(_per_feature(offset), FLOAT32))
    return bounds.mul(shifted, Tensor(_per_feature(scale), FLOAT32))


def _near(x: Tensor, number: float) -> Any:
    """Where x may lie on either side of a number. An integer is compared as a float, of either width."""
    values = x.value.astype(FLOAT64)
    radii = x.radii + (0.0 if x.is_float else 2 * np.abs(values.astype(FLOAT32) - values))
    return (radii != 0) & ~(np.abs(values - number) > radii)


@operator("ai.onnx.ml::Binarizer", same_shape)
def binarizer(x: Tensor, *, threshold: float) -> Tensor:
    return Tensor(x.value.astype(FLOAT64) > threshold, x.dtype).opened(_near(x, threshold))


def imputer_shape(x: TensorType, **attributes: Any) -> Shape:
    values = scores.only_one(attributes, "imputed_value_")
    _check_per_feature(x, len(values), "the imputed values")
    if x.dtype is not None:
        require((values.dtype in FLOATS) == (x.dtype in FLOATS), "the imputed values and X differ in kind")
        low, high = (-np.inf, np.inf) if x.dtype in FLOATS else limits(x.dtype)
        require(not ((values < low) | (values > high)).any(), "an imputed value does not fit X's type")
    return x.shape


@operator("ai.onnx.ml::Imputer", imputer_shape)
def imputer(x: Tensor, **attributes: Any) -> Tensor:
    replaced = attributes["replaced_value_float" if x.is_float else "replaced_value_int64"]
    is_missing = np.isnan(x.value) if np.isnan(replaced) else x.value == replaced
    imputed = Tensor(_per_feature(scores.only_one(attributes, "imputed_value_")), x.dtype)
    is_unsure = ~(x.radii < np.inf) if np.isnan(replaced) else (x.radii != 0) & _near(x, replaced)
    return bounds.where(is_missing, imputed, x).opened(is_unsure)


def normalizer_shape(x: TensorType, *, norm: str) -> Shape:
    require(norm in ("MAX", "L1", "L2"), f"norm {norm!r} is not MAX, L1 or L2")
    check_rank(x, [1, 2], "X")
    return x.shape


@operator("ai.onnx.ml::Normalizer", normalizer_shape)
def normalizer(x: Tensor, *, norm: str) -> Tensor:
    x = converted(x, FLOAT32)
    if norm == "L2":
        divisor = bounds.root(bounds.total(bounds.mul(x, x), -1, True))
    else:
        divisor = bounds.largest(x, -1, True) if norm == "MAX" else bounds.total(bounds.absolute(x), -1, True)
    is_zero = ((x.value <= 0 if norm == "MAX" else x.value == 0) & (x.radii == 0)).all(-1, keepdims=True) & (
        divisor.value == 0
    )
    y = bounds.div(x, divisor)
    if norm == "L2":
        # It may be the root of each square's share, in which a small element underflows.
        y = Tensor(y.value, FLOAT32, y.radii + 2e-19 * (1 + 1 / divisor.value))
    return bounds.where(is_zero, x, y.opened(~np.isfinite(divisor.value)))


def extractor_shape(x: TensorType, indices: TensorType) -> Shape:
    require(x.rank, "X is a scalar")
    return *(x.shape[:-1] or (1,)), product(indices.shape)


@operator("ai.onnx.ml::ArrayFeatureExtractor", extractor_shape)
def array_feature_extractor(x: Tensor, indices: Tensor) -> Tensor:
    return (x if x.rank > 1 else x[None])[..., checked_indices(indices, x.shape[-1], negative=False).reshape(-1)]


def feature_vectorizer_shape(*parts: TensorType, inputdimensions: Sequence[int] | None) -> Shape:
    if inputdimensions is None or len(inputdimensions) != len(parts):
        raise Undefined("inputdimensions needs the size of each input")
    sizes = list(map(scores.rows_and_features, parts))
    rows = sizes[0][0]
    for (count, features), stated in zip(sizes, inputdimensions):
        rows = agree(rows, count, "the rows of the inputs")
        agree(features, stated, "an input's features and inputdimensions")
    return rows, total(inputdimensions)


@operator("ai.onnx.ml::FeatureVectorizer", feature_vectorizer_shape)
def feature_vectorizer(*parts: Tensor) -> Tensor:
    return concatenate([converted(scores.as_rows(each), FLOAT32) for each in parts], 1)


note("ai.onnx.ml::Scaler ai.onnx.ml::Imputer ai.onnx.ml::FeatureVectorizer", holds_model=True)
