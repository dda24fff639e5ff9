"""Edits that put one dtype in place of another."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import ml_dtypes
import numpy as np

from ....engine.example import Example
from ....engine.ir import dtypes
from ....engine.ir.dtypes import BOOL, FLOAT32, FLOAT64, FLOATS, INT64, STRING, Array, DType
from ....engine.ir.graph import Node, StoredTensor
from ....engine.registry import resolve
from ....generators.contents import fitted
from ....generators.dynamic import resized
from ...baseline.features import TYPE_ATTRIBUTES
from .candidates import Candidate, leaves, with_attributes, with_leaves, with_node

_LIST_NAMES = {FLOAT32: "_floats", INT64: "_int64s", STRING: "_strings"}


def dtypes_in(example: Example) -> list[DType]:
    return list(dict.fromkeys(value.dtype for value in example.values[0].values() if hasattr(value, "dtype")))


def _refloated(array: Array, dtype: DType) -> Array:
    """Converts floats. A number too small or too large for the new type becomes its smallest or largest."""
    values, info = array.astype(FLOAT64), ml_dtypes.finfo(dtype)
    sized = np.sign(values) * np.clip(np.abs(values), float(info.smallest_subnormal), float(info.max))
    return np.where(np.isfinite(values), sized, values).astype(dtype)


def retyped(example: Example, old: DType, new: DType) -> Iterator[Candidate]:
    """Yields one dtype in place of another: everywhere, for one type parameter, in a cast, or in a typed list."""

    def converted(array: Array) -> Array:
        if array.dtype != old or STRING in (old, new):
            return resized(np.zeros(0, new), array.shape) if array.dtype == old else array
        if old in FLOATS and new in FLOATS:
            return _refloated(array, new)
        if old not in FLOATS and new not in FLOATS and BOOL not in (old, new):
            # An extreme stays an extreme.
            low, high = dtypes.limits(new)
            return np.array([min(max(each, low), high) for each in array.ravel().tolist()], new).reshape(array.shape)
        return array != 0 if new == BOOL else fitted(np.nan_to_num(array.astype(FLOAT64)), new)

    def attribute(name: str, value: Any) -> Any:
        if isinstance(value, np.ndarray | StoredTensor):
            return converted(np.asarray(value))
        is_type = name in TYPE_ATTRIBUTES and value == dtypes.to_code(old)
        return dtypes.to_code(new) if is_type else value

    model = example.model
    slots: dict[str, set[str]] = {}
    arrays = leaves(example)
    for node in model.graph.nodes:
        for at, name in enumerate(node.inputs):
            if name in arrays and arrays[name].dtype == old:
                slots.setdefault(f"{node.op} {resolve(node, model)[1].input(at).type}", set()).add(name)
    yield with_attributes(with_leaves(example, lambda _, array: converted(array)), attribute)
    for names in slots.values():
        yield with_leaves(example, lambda name, array, names=names: converted(array) if name in names else array)  # type: ignore[misc]
    for node in model.graph.nodes:
        if node.attributes.get("to") == dtypes.to_code(old):
            yield with_node(example, node, replace(node, attributes={**node.attributes, "to": dtypes.to_code(new)}))
        for name in _lists_of(node, old) if new in _LIST_NAMES else ():
            attributes = {key: value for key, value in node.attributes.items() if key != name}
            if name.startswith("values_"):
                attributes = {key: value for key, value in attributes.items() if not key.startswith("default_")}
            attributes[name.replace(_LIST_NAMES[old], _LIST_NAMES[new])] = tuple(
                converted(np.array(node.attributes[name], old)).tolist()
            )
            candidate = with_node(example, node, replace(node, attributes=attributes))
            yield from (candidate, with_leaves(candidate, lambda _, array: converted(array)))


def _lists_of(node: Node, dtype: DType) -> list[str]:
    """Attributes whose names give their type, such as `values_floats`."""
    return [name for name in node.attributes if dtype in _LIST_NAMES and name.endswith(_LIST_NAMES[dtype])]
