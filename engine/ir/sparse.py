"""Converts constants to and from ONNX's sparse form."""

import math

import numpy as np
from onnx import SparseTensorProto, TensorProto, numpy_helper

from ..errors import require
from ..limits import LARGEST_RESULT, check_size
from .graph import StoredTensor


def densified(sparse: SparseTensorProto) -> TensorProto:
    """Elements that it does not list are zero, or empty strings."""
    name, shape = sparse.values.name, tuple(sparse.dims)
    values, indices = np.asarray(StoredTensor(sparse.values)), np.asarray(StoredTensor(sparse.indices))
    require(min(shape, default=0) >= 0, f"sparse tensor {name!r} has the negative shape {list(shape)}")
    check_size(f"the sparse tensor {name!r}", math.prod(shape), LARGEST_RESULT)
    limits = (math.prod(shape),) if indices.ndim == 1 else shape
    fits = (
        values.ndim == 1 and indices.dtype.kind == "i" and indices.shape in ((len(values),), (len(values), len(shape)))
    )
    require(fits and bool(((indices >= 0) & (indices < limits)).all()), f"sparse tensor {name!r} has wrong indices")
    dense = np.full(limits, "" if values.dtype == object else 0, values.dtype)
    dense[tuple(indices.reshape(len(values), len(limits)).T)] = values
    return numpy_helper.from_array(dense.reshape(shape), name)


def sparsified(tensor: TensorProto, *, by_coordinates: bool) -> SparseTensorProto:
    """Takes numbers or booleans. It lists a negative zero, which is not the default."""
    array = np.asarray(StoredTensor(tensor))
    is_listed = array.view(f"u{array.itemsize}") != 0
    indices = np.argwhere(is_listed) if by_coordinates else np.flatnonzero(is_listed)
    values = numpy_helper.from_array(array[is_listed], tensor.name)
    return SparseTensorProto(values=values, indices=numpy_helper.from_array(indices.astype(np.int64)), dims=tensor.dims)
