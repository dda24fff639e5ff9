"""The operators of `ai.onnx.ml` that prepare numeric features."""

import numpy as np

from ...engine.ir.dtypes import FLOAT32, INT64
from ..builder import Ref
from ..classical import features, listed, weights
from ..nodes import Builder, generator
from .slicing import indices


def _count(g: Builder, x: Ref) -> int:
    """One value for all features, or one for each."""
    return x.shape[-1] if 0 < x.shape[-1] <= 129 and g.chance(0.7) else 1


def _held(g: Builder, x: Ref) -> float:
    """One of its first elements that an attribute can hold."""
    firsts = x.tensor.value.reshape(-1)[:6].tolist()
    return g.choice([each for each in firsts if not abs(each) > 2**24] or [0])


@generator("ai.onnx.ml::Scaler")
def scaler(g: Builder) -> None:
    x = g.operand(1, 2)
    count = _count(g, x)
    g.emit(x, offset=weights(g, count), scale=weights(g, count))


@generator("ai.onnx.ml::Binarizer")
def binarizer(g: Builder) -> None:
    x = g.operand()
    g.emit(x, threshold=g.maybe(float(np.nan_to_num(_held(g, x))), 0.5, -1.5))


@generator("ai.onnx.ml::Imputer")
def imputer(g: Builder) -> None:
    x = g.operand(1, 3)
    values = np.array(weights(g, _count(g, x), -9, 9)).astype(FLOAT32 if x.tensor.is_float else INT64)
    if not x.tensor.is_float:
        g.emit(x, replaced_value_int64=g.maybe(_held(g, x), -1), **listed("imputed_value_", values))
        return
    replaced = g.maybe(np.nan, np.nan, _held(g, x))
    if replaced != replaced and not g.nodes:
        x = g.given(np.where(g.rng().random(x.shape) < 0.3, np.nan, x.tensor.value).astype(x.dtype))
    g.emit(x, replaced_value_float=replaced, **listed("imputed_value_", values))


@generator("ai.onnx.ml::Normalizer")
def normalizer(g: Builder) -> None:
    g.emit(g.operand(1, 2), norm=g.maybe("MAX", "L1", "L2"))


@generator("ai.onnx.ml::ArrayFeatureExtractor")
def array_feature_extractor(g: Builder) -> None:
    x = g.operand(1, 3, shape=lambda: (*g.shape(0, 2), g.width(zero=False)), fits=lambda dims: dims[-1] > 0)
    g.emit(x, indices(g, INT64, g.shape(0, 2, zero=False, longest=256), x.shape[-1], negative=False))


@generator("ai.onnx.ml::FeatureVectorizer")
def feature_vectorizer(g: Builder) -> None:
    first = features(g, "any")
    rows = () if first.shape[0] == 1 and g.chance() else first.shape[:1]
    parts = [first, *(g.tensor(first.dtype, (*rows, g.dim(zero=False))) for _ in range(g.integer(0, 2)))]
    g.emit(*parts, inputdimensions=[each.shape[-1] for each in parts])
