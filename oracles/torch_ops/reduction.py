"""The Reduce operators, ArgMax and ArgMin."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..lowering import ints, lowering


def _register(op: str, reduction: Callable[[Tensor, list[int]], Tensor]) -> None:
    """`reduction` keeps the reduced dims."""

    @lowering(op)
    def reduce(x: Tensor, axes: Any = None, *, keepdims: int, noop_with_empty_axes: int = 0) -> Tensor:
        dims = [] if axes is None else ints(axes)
        dims = dims if dims or noop_with_empty_axes else list(range(x.dim()))
        if not dims:
            # To torch an empty list means every dim, so a dim of length 1 stands for none.
            return reduction(x[..., None], [-1])[..., 0].to(x.dtype)
        result = reduction(x, dims).to(x.dtype)
        return result if keepdims else result.squeeze(dims)


def _floats(x: Tensor) -> Tensor:
    if not x.is_floating_point():
        raise NotImplementedError("torch defines this reduction for floats only")
    return x


def _filled(x: Tensor, dims: list[int]) -> Tensor:
    if any(x.shape[dim] == 0 for dim in dims):
        raise NotImplementedError("torch has no maximum or minimum of nothing")
    return x


def _prod(x: Tensor, dims: list[int]) -> Tensor:
    for dim in dims:
        x = x.prod(dim, True)
    return x


_register("ReduceSum", lambda x, dims: x.sum(dims, True))
_register("ReduceProd", _prod)
_register("ReduceMax", lambda x, dims: _filled(x, dims).amax(dims, True))
_register("ReduceMin", lambda x, dims: _filled(x, dims).amin(dims, True))
_register("ReduceMean", lambda x, dims: _floats(x).mean(dims, True))
_register("ReduceSumSquare", lambda x, dims: x.square().sum(dims, True))
_register("ReduceL1", lambda x, dims: x.abs().sum(dims, True))
_register("ReduceL2", lambda x, dims: torch.linalg.vector_norm(_floats(x), 2, dims, True))
_register("ReduceLogSum", lambda x, dims: x.sum(dims, True).log())
_register("ReduceLogSumExp", lambda x, dims: x.logsumexp(dims, True))


def _register_index(op: str, find: Callable[..., Tensor]) -> None:
    @lowering(op)
    def index(x: Tensor, *, axis: int, keepdims: int, select_last_index: int = 0) -> Tensor:
        if select_last_index:
            return x.shape[axis] - 1 - find(x.flip(axis), axis, bool(keepdims))
        return find(x, axis, bool(keepdims))


_register_index("ArgMax", torch.argmax)
_register_index("ArgMin", torch.argmin)
