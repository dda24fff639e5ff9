"""The operators of `ai.onnx.ml` that look keys up, and those on maps."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import Undefined, require
from ..facts import note
from ..inference.rules import agree, check_flags
from ..ir.dims import Shape, fresh
from ..ir.dtypes import FLOAT32, FLOATS, INT64, STRING, Array
from ..ir.graph import MapType, TensorType, ValueType
from ..numerics import scores
from ..numerics.scores import only_one
from ..numerics.tensor import Maps, Tensor, combined
from ..registry import operator
from .casts import converted

CASTS = {"TO_FLOAT": FLOAT32, "TO_STRING": STRING, "TO_INT64": INT64}
_Table = tuple[Array, Array, Any]
"""Keys, values, and the value of any other key."""


def _places(keys: Array, wanted: Array, *, may_repeat: bool = False) -> Array:
    """Of each wanted key, the last place among the keys, or -1. Any NaN finds a NaN."""
    table = {key if key == key else None: at for at, key in enumerate(keys.tolist())}
    if len(table) < len(keys) and not may_repeat:
        raise Undefined("a key is listed twice")
    found = [table.get(key if key == key else None, -1) for key in wanted.reshape(-1).tolist()]
    return np.array(found, INT64).reshape(wanted.shape)


def _table_type(x: TensorType, table: _Table) -> TensorType:
    keys, values, _ = table
    require(len(keys) == len(values), f"there are {len(keys)} keys and {len(values)} values")
    require(x.dtype is None or x.dtype == keys.dtype, "the keys and X differ in type")
    return TensorType(values.dtype, x.dims)


def _looked_up(x: Tensor, table: _Table, *, may_repeat: bool = False) -> Tensor:
    keys, values, default = table
    found = np.append(values, np.array([default], values.dtype))[_places(keys, x.value, may_repeat=may_repeat)]
    # Whether -0 finds 0 is not said, and a computed zero has no certain sign.
    is_zero = x.is_float and (keys == 0).any() and x.value == 0
    is_unsure = (
        is_zero & (np.signbit(x.value) | np.signbit(keys[keys == 0]).any() | (not x.given)) if x.is_float else False
    )
    return Tensor(found, values.dtype).opened((x.radii != 0) | is_unsure)


def _both_ways(
    x: TensorType | Tensor, texts: Sequence[str] | None, numbers: Any, attributes: Mapping[str, Any]
) -> _Table:
    require(texts, "the table is empty")
    strings, integers = np.array(texts, STRING), np.array(numbers or (), INT64)
    if x.dtype == STRING:
        return strings, integers, attributes["default_int64"]
    return integers, strings, attributes["default_string"]


def _categories(x: TensorType | Tensor, attributes: Mapping[str, Any]) -> _Table:
    return _both_ways(x, attributes["cats_strings"], attributes["cats_int64s"], attributes)


@operator("ai.onnx.ml::CategoryMapper", lambda x, **attributes: _table_type(x, _categories(x, attributes)))
def category_mapper(x: Tensor, **attributes: Any) -> Tensor:
    return _looked_up(x, _categories(x, attributes))


def _classes(x: TensorType | Tensor, attributes: Mapping[str, Any]) -> _Table:
    return _both_ways(x, attributes["classes_strings"], range(len(attributes["classes_strings"] or ())), attributes)


@operator("ai.onnx.ml::LabelEncoder", lambda x, **attributes: _table_type(x, _classes(x, attributes)))
def old_label_encoder(x: Tensor, **attributes: Any) -> Tensor:
    return _looked_up(x, _classes(x, attributes))


def _labels(attributes: Mapping[str, Any]) -> _Table:
    keys, values, default = (
        only_one(attributes, "keys_"),
        only_one(attributes, "values_"),
        attributes.get("default_tensor"),
    )
    if default is not None:
        require(default.dtype == values.dtype and default.shape == (1,), "default_tensor must be one such value")
        return keys, values, np.asarray(default)[0]
    kind = "string" if values.dtype == STRING else "float" if values.dtype in FLOATS else "int64"
    return keys, values, attributes[f"default_{kind}"]


@operator("ai.onnx.ml::LabelEncoder", lambda x, **attributes: _table_type(x, _labels(attributes)), since=2)
def label_encoder(x: Tensor, *, version: int, **attributes: Any) -> Tensor:
    table = _labels(attributes)
    result = _looked_up(x, table, may_repeat=version >= 4)
    # Version 2 compares bits, and only a plain NaN that is fed has certain ones.
    is_bitwise = version < 4 and x.is_float and np.isnan(table[0]).any()
    return result.opened(is_bitwise and np.isnan(x.value) & (np.signbit(x.value) | (not x.given)))


def one_hot_encoder_shape(x: TensorType, **attributes: Any) -> Shape:
    check_flags(zeros=attributes["zeros"])
    categories = only_one(attributes, "cats_")
    require(
        x.dtype is None or (x.dtype == STRING) == (categories.dtype == STRING), "the categories and X differ in kind"
    )
    return *x.shape, len(categories)


@operator("ai.onnx.ml::OneHotEncoder", one_hot_encoder_shape)
def one_hot_encoder(x: Tensor, **attributes: Any) -> Tensor:
    categories = only_one(attributes, "cats_")
    keys = converted(x, categories.dtype)
    places = _places(categories, keys.value)
    if not attributes["zeros"] and ((places < 0).any() or not keys.is_exact):
        raise Undefined("a category may be unknown, on which the operator fails")
    return Tensor(places[..., None] == np.arange(len(categories)), FLOAT32).opened(keys.radii[..., None] != 0)


def zip_map_type(x: TensorType, **attributes: Any) -> MapType:
    keys = only_one(attributes, "classlabels_")
    if x.dims is not None:
        agree(scores.rows_and_features(x)[1], len(keys), "the columns and the keys")
    return MapType(keys.dtype, TensorType(FLOAT32, ()), is_listed=True)


@operator("ai.onnx.ml::ZipMap", zip_map_type)
def zip_map(x: Tensor, **attributes: Any) -> Maps:
    keys = only_one(attributes, "classlabels_")
    _places(keys, keys)
    return Maps(keys, scores.as_rows(x))


def _spread(x: Maps, places: Array, length: int) -> Tensor:
    """One row, with the map's values at these places and zeros elsewhere."""
    sources = np.full(length, -1)
    sources[places] = np.arange(len(places))
    zero = Tensor(["" if x.dtype == STRING else 0], x.dtype)
    return combined(lambda values, filler: np.concatenate([values, filler])[sources][None], x.values, zero)


def dict_vectorizer_type(x: ValueType, **attributes: Any) -> TensorType:
    vocabulary = only_one(attributes, "")
    if not isinstance(x, MapType):
        return TensorType(None, (1, len(vocabulary)))
    require(x.key == vocabulary.dtype, "the vocabulary and the map's keys differ in type")
    return TensorType(x.element.dtype, (1, len(vocabulary)))


@operator("ai.onnx.ml::DictVectorizer", dict_vectorizer_type)
def dict_vectorizer(x: Maps, **attributes: Any) -> Tensor:
    vocabulary = only_one(attributes, "")
    if ((places := _places(vocabulary, x.keys)) < 0).any():
        raise Undefined("a key of the map is not in the vocabulary")
    return _spread(x, places, len(vocabulary))


def cast_map_type(_: ValueType, *, cast_to: str, map_form: str, max_map: int) -> TensorType:
    require(cast_to in CASTS, f"cast_to {cast_to!r} is not one of {', '.join(CASTS)}")
    require(map_form in ("DENSE", "SPARSE") and max_map > 0, "map_form is unknown, or max_map is not positive")
    return TensorType(CASTS[cast_to], (1, max_map if map_form == "SPARSE" else fresh()))


@operator("ai.onnx.ml::CastMap", cast_map_type)
def cast_map(x: Maps, *, cast_to: str, map_form: str, max_map: int) -> Tensor:
    if map_form == "DENSE":
        return converted(x.values[np.argsort(x.keys)][None], CASTS[cast_to])
    if ((x.keys < 0) | (x.keys >= max_map)).any():
        raise Undefined("a key lies outside the sparse result")
    values = converted(x.values, CASTS[cast_to])
    # Nothing says which text stands for a missing key.
    return _spread(Maps(x.keys, values), x.keys, max_map).opened(
        cast_to == "TO_STRING" and ~np.isin(range(max_map), x.keys)
    )


for _name in ("CategoryMapper", "LabelEncoder", "OneHotEncoder", "ZipMap", "DictVectorizer"):
    note(f"ai.onnx.ml::{_name}", holds_model=True)
