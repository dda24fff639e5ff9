"""Gathering and scattering by element or by index tuple. Each kernel first turns its indices into flat addresses."""

import math
from typing import Any

import numpy as np

from ..errors import InvalidModel, Undefined, UnknownShape, require
from ..facts import note
from ..inference.rules import agree, check_shape, normal_axis, unknown_dims
from ..ir.dims import Shape, at_most
from ..ir.dtypes import FLOATS, INT64, INTEGERS, Array, limits, precision
from ..ir.graph import TensorType
from ..numerics import bounds
from ..numerics.tensor import Tensor, combined
from ..registry import operator
from .reduction import reshaped
from .slicing import checked_indices

_FIRST_OPSET = {"none": 9, "add": 16, "mul": 16, "max": 18, "min": 18, "mean": 29}


def reductions(version: int) -> list[str]:
    return [name for name, first in _FIRST_OPSET.items() if first <= version]


def _check_reduction(reduction: str, version: int) -> None:
    require(reduction in reductions(version), f"reduction {reduction!r} is not one of {', '.join(reductions(version))}")


def gather_elements_shape(x: TensorType, indices: TensorType, *, axis: int) -> Shape:
    dims = unknown_dims(x.rank) if indices.dims is None else indices.dims
    axis = normal_axis(axis, len(dims))
    if x.dims is not None:
        require(x.rank == len(dims), f"data has rank {x.rank}, but indices have rank {len(dims)}")
        if any(at != axis and at_most(x.dims[at] + 1, dim) for at, dim in enumerate(dims)):
            raise InvalidModel(f"indices of shape {list(dims)} reach beyond data of shape {list(x.dims)}")
    return dims


def _element_addresses(x: Tensor, indices: Tensor, axis: int, version: int) -> Array:
    coordinates = list(np.indices(indices.shape, sparse=True))
    coordinates[axis] = checked_indices(indices, x.shape[axis], negative=version >= 11)
    return np.arange(x.size).reshape(x.shape)[tuple(coordinates)]


@operator("GatherElements", gather_elements_shape, moves=[0])
def gather_elements(x: Tensor, indices: Tensor, *, axis: int, version: int) -> Tensor:
    return x.reshape(-1)[_element_addresses(x, indices, axis, version)]


def _addressed_shape(x: TensorType, indices: TensorType, batch_dims: int, least_width: int) -> Shape:
    require(x.rank and indices.rank, "data and indices need at least rank 1")
    require(0 <= batch_dims < min(x.rank, indices.rank), f"batch_dims {batch_dims} is out of range")
    width = indices.shape[-1]
    if not isinstance(width, int):
        raise UnknownShape("the length of the index tuples is known only at run time")
    if not least_width <= width <= x.rank - batch_dims:
        raise InvalidModel(f"tuples of {width} cannot index {x.rank - batch_dims} axes")
    batch = (agree(x.shape[axis], indices.shape[axis], f"batch axis {axis}") for axis in range(batch_dims))
    return (*batch, *indices.shape[batch_dims:-1], *x.shape[batch_dims + width :])


def _tuple_addresses(x: Tensor, indices: Tensor, batch_dims: int = 0) -> Array:
    outer, width = indices.shape[:-1], indices.shape[-1]
    starts = np.zeros(outer, INT64)
    for length, coordinate in zip(x.shape[:batch_dims], np.indices(outer, sparse=True)):
        starts = starts * length + coordinate
    for position, length in enumerate(x.shape[batch_dims : batch_dims + width]):
        starts = starts * length + checked_indices(indices[..., position], length)
    inner = x.shape[batch_dims + width :]
    return np.asarray(np.add.outer(starts * math.prod(inner), np.arange(math.prod(inner)).reshape(inner)))


def gather_nd_shape(x: TensorType, indices: TensorType, *, batch_dims: int = 0) -> Shape:
    return _addressed_shape(x, indices, batch_dims, 1)


@operator("GatherND", gather_nd_shape, moves=[0])
def gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    return x.reshape(-1)[_tuple_addresses(x, indices, batch_dims)]


def scatter_elements_shape(
    x: TensorType, indices: TensorType, updates: TensorType, *, axis: int, version: int, reduction: str = "none"
) -> Shape:
    _check_reduction(reduction, version)
    dims = gather_elements_shape(x, indices, axis=axis)
    check_shape(updates, dims, "updates")
    return unknown_dims(len(dims)) if x.dims is None else x.dims


@operator("Scatter", scatter_elements_shape)
@operator("ScatterElements", scatter_elements_shape)
def scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, *, axis: int, version: int, reduction: str = "none"
) -> Tensor:
    return _scattered(x, _element_addresses(x, indices, axis, version), updates, reduction)


def scatter_nd_shape(
    x: TensorType, indices: TensorType, updates: TensorType, *, version: int, reduction: str = "none"
) -> Shape:
    _check_reduction(reduction, version)
    if indices.dims is not None and all(isinstance(width, int) for width in indices.dims[-1:]):
        check_shape(updates, _addressed_shape(x, indices, 0, 0), "updates")
    return x.shape


@operator("ScatterND", scatter_nd_shape)
def scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, version: int, reduction: str = "none") -> Tensor:
    if version < 29 and indices.shape[-1] == 0:
        raise Undefined("an empty index tuple has no meaning before opset 29")
    return _scattered(x, _tuple_addresses(x, indices), updates, reduction)


def _scattered(x: Tensor, addresses: Array, updates: Tensor, reduction: str) -> Tensor:
    addresses, flat, updates = addresses.ravel(), x.reshape(-1), updates.reshape(-1)
    counts = np.bincount(addresses, minlength=x.size)
    if reduction != "none":
        if x.dtype not in FLOATS | INTEGERS:
            raise Undefined(f"reduction {reduction!r} needs numbers")
        reduced = _reduced(flat, addresses, updates, counts, reduction)
        result = bounds.where(counts > 0, reduced, flat)
        result.answers = reduced.answers
        return reshaped(result, x.shape)
    if np.any(counts > 1):
        raise Undefined("two updates address one element")

    def written(data: Array, new: Array) -> Array:
        data = data.copy()
        data[addresses] = new
        return data

    return combined(written, flat, updates).reshape(*x.shape)


def _reduced(x: Tensor, addresses: Array, updates: Tensor, counts: Array, reduction: str) -> Tensor:
    """Each element folded with its updates, in any order, and rounded to the tensor's own type at every step."""

    def fold(function: np.ufunc, part: Any) -> Array:
        result = np.array(part(x))
        function.at(result, addresses, part(updates))
        return result

    def size(tensor: Tensor) -> Array:
        return np.where(np.isfinite(tensor.value), bounds.magnitude(tensor), 0.0) + tensor.radii

    function = {"mul": np.multiply, "max": np.maximum, "min": np.minimum}.get(reduction, np.add)
    value = fold(function, lambda tensor: tensor.value)
    if reduction in ("max", "min"):
        radius = fold(np.maximum, lambda tensor: tensor.radii)
        rest = fold(np.fmax if reduction == "max" else np.fmin, lambda tensor: tensor.value)
        return Tensor(value, x.dtype, radius).or_else((value != value) & (counts > 0), Tensor(rest, x.dtype, radius))
    if reduction == "mul":
        reach = fold(np.multiply, size)
        radius = reach - fold(np.multiply, bounds.magnitude)
        # No partial product exceeds that of the factors above one.
        peak = fold(np.multiply, lambda tensor: np.maximum(size(tensor), 1.0))
        peak = np.where(np.isfinite(value), peak, np.inf)
    else:
        peak = reach = fold(np.add, size)
        radius = fold(np.add, lambda tensor: tensor.radii)
    if not x.is_float:
        if reduction == "mean":
            value = value // np.minimum(counts + 1, min(limits(x.dtype)[1], 2**62)).astype(x.dtype)
        fits = (peak < limits(x.dtype)[1]) & (counts < limits(x.dtype)[1])
        return Tensor(value, x.dtype).opened(~fits | (radius != 0))
    eps, underflow, largest = precision(x.dtype)
    growth = (1 + eps / 2) ** counts
    radius = radius + reach * (growth - 1) + counts * underflow * (peak if reduction == "mul" else 1)
    result = bounds.rounded(value, np.where(peak * growth < largest, radius, np.inf), x.dtype)
    if reduction != "mean":
        return result
    return bounds.div(result, Tensor(counts + 1, x.dtype, np.where(counts * eps < 1, 0.0, counts * eps)))


note("ScatterElements Scatter", kin="scatter")
