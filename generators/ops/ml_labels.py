"""The operators of `ai.onnx.ml` that look keys up, and those on maps. Some of an input's keys are missing."""

from typing import Any

import numpy as np

from ...engine.ir.dtypes import FLOAT32, FLOAT64, FLOATS, INT64, STRING, Array, DType
from ...engine.numerics.tensor import Maps, Tensor
from ...engine.ops.ml_labels import CASTS
from ..builder import DoesNotFit, Ref
from ..classical import keys, listed
from ..contents import contents
from ..nodes import Builder, generator


def _lookup(g: Builder, *, misses: bool = True) -> tuple[Ref, Array]:
    """An input, and the keys of a table for it."""
    if g.nodes:
        x = g.operand()
        return x, keys(g, x.dtype, g.integer(1, 4))
    count = g.integer(1, 4)
    pool = keys(g, g.dtype(), count + 2 * misses)
    return g.given(np.asarray(g.rng().choice(pool, g.shape(longest=4096)), pool.dtype)), pool[:count]


def _default(g: Builder, dtype: DType) -> dict[str, Any]:
    name, value = ("string", "none") if dtype == STRING else ("float", 2.5) if dtype in FLOATS else ("int64", 42)
    return {f"default_{name}": value}


@generator("ai.onnx.ml::CategoryMapper")
def category_mapper(g: Builder) -> None:
    x, known = _lookup(g)
    others = keys(g, INT64 if x.dtype == STRING else STRING, len(known))
    g.emit(x, **listed("cats_", known), **listed("cats_", others), **_default(g, others.dtype))


@generator("ai.onnx.ml::LabelEncoder")
def old_label_encoder(g: Builder) -> None:
    x, known = _lookup(g)
    classes = known if x.dtype == STRING else keys(g, STRING, len(known))
    g.emit(x, classes_strings=classes.tolist(), **_default(g, INT64 if x.dtype == STRING else STRING))


@generator("ai.onnx.ml::LabelEncoder", since=2)
def label_encoder(g: Builder) -> None:
    def table(prefix: str, entries: Array) -> dict[str, Any]:
        is_tensor = g.version >= 4 and (entries.dtype not in (STRING, INT64, FLOAT32) or g.chance(0.3))
        return {f"{prefix}tensor": entries} if is_tensor else listed(prefix, entries)

    x, known = _lookup(g)
    known = np.append(known, known[:1]) if g.version >= 4 and g.chance(0.15) else known
    values = keys(g, g.dtype("T2"), len(known))
    attributes = table("keys_", known) | table("values_", values)
    if g.chance(0.6):
        default = _default(g, values.dtype)
        as_tensor = {"default_tensor": np.array([*default.values()], values.dtype)}
        attributes |= as_tensor if "values_tensor" in attributes else default
    g.emit(x, **attributes)


@generator("ai.onnx.ml::OneHotEncoder")
def one_hot_encoder(g: Builder) -> None:
    zeros = g.flag()
    x, known = _lookup(g, misses=zeros != 0)
    if x.dtype != STRING:
        known = np.array(list(dict.fromkeys(np.nan_to_num(known).astype(INT64).tolist())), INT64)
    g.emit(x, zeros=zeros, **listed("cats_", known))


@generator("ai.onnx.ml::ZipMap")
def zip_map(g: Builder) -> None:
    x = g.operand(
        1, 2, shape=lambda: (*g.shape(0, 1, longest=1024), g.integer(1, 4)), fits=lambda dims: 0 < dims[-1] < 9
    )
    g.emit(x, **listed("classlabels_", keys(g, g.choice((INT64, STRING)), x.shape[-1])))


def _map(g: Builder, known: Array, dtype: DType, texts: tuple[str, ...] = ()) -> Ref:
    """With some of these keys."""
    if g.scope.dtypes and dtype not in g.scope.dtypes:
        raise DoesNotFit("no map of this dtype is allowed")
    chosen = known[g.permutation(range(len(known)))[: 0 if g.empty else g.integer(1, len(known))]]
    values = g.rng().choice(texts, len(chosen)).astype(STRING) if texts else contents(g, dtype, chosen.shape)
    return g.fed(Maps(chosen, Tensor.of(values)))


@generator("ai.onnx.ml::DictVectorizer")
def dict_vectorizer(g: Builder) -> None:
    key = g.choice((STRING, INT64))
    vocabulary = keys(g, key, g.integer(1, 5))
    x = _map(g, vocabulary, g.dtype_among((FLOAT32, FLOAT64, INT64 if key == STRING else STRING)))
    g.emit(x, **{"string_vocabulary" if key == STRING else "int64_vocabulary": vocabulary.tolist()})


@generator("ai.onnx.ml::CastMap")
def cast_map(g: Builder) -> None:
    cast_to, form, length = g.maybe(*CASTS), g.maybe("DENSE", "SPARSE", "SPARSE"), g.integer(1, 6)
    dtype = g.dtype_among((FLOAT32, STRING))
    fractions = () if cast_to == "TO_INT64" else ("2.5", "1e-3")
    texts = ("1", "-7", "0", "12345678901", *fractions) if dtype == STRING else ()
    x = _map(g, np.arange(length) if form == "SPARSE" else keys(g, INT64, length), dtype, texts)
    g.emit(x, cast_to=cast_to, map_form=form, max_map=length if form == "SPARSE" else None)
