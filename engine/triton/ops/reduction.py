"""The Reduce operators."""

import math
from collections.abc import Sequence
from functools import partial

import torch
import triton
import triton.language as tl
from torch import Tensor

from .. import launcher
from ..launch import collapsed, integers, launch, row_tiling
from ..tiles import finite_or_zero, load, locate, own_indices, row_products, store


@triton.jit
def _fold(rows, live, length, shape, strides, peak, neutral, OP: tl.constexpr):
    """Combines the terms of each row. `neutral` is a tile of the number that changes nothing."""
    total = neutral
    for start in range(0, length, neutral.shape[1]):
        column = start + tl.arange(0, neutral.shape[1]).to(tl.int64)[None, :]
        inside = live & (column < length)
        term = load(rows + locate(column, shape, strides), inside).to(neutral.dtype)
        if OP == "L1":
            term = tl.abs(term)
        elif OP == "L2" or OP == "SumSquare":
            term = term * term
        elif OP == "LogSumExp":
            term = tl.exp(term - peak[:, None])
        term = tl.where(inside, term, neutral)
        if OP == "Max":
            total = tl.maximum(total, term)
        elif OP == "Min":
            total = tl.minimum(total, term)
        elif OP == "Prod":
            total *= term
        else:
            total += term
    if OP == "Max":
        result = tl.max(total, 1)
    elif OP == "Min":
        result = tl.min(total, 1)
    elif OP == "Prod":
        result = row_products(total)
    else:
        result = tl.sum(total, 1)
    return result


@triton.jit
def reduce_kernel(
    out, x, count, kept_shape, kept_strides, length, shape, strides,
    OP: tl.constexpr, WORK: tl.constexpr, NEUTRAL: tl.constexpr, ROWS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    row = own_indices(ROWS)
    rows, live = x + locate(row, kept_shape, kept_strides)[:, None], (row < count)[:, None]
    peak = None
    if OP == "LogSumExp":
        lowest = tl.full((ROWS, BLOCK), float("-inf"), WORK)
        peak = finite_or_zero(_fold(rows, live, length, shape, strides, None, lowest, "Max"))
    result = _fold(rows, live, length, shape, strides, peak, tl.full((ROWS, BLOCK), NEUTRAL, WORK), OP)
    if OP == "Mean":
        result = result // tl.maximum(length, 1).to(WORK) if WORK.is_int() else result / length
    elif OP == "L2":
        result = tl.sqrt(result)
    elif OP == "LogSum":
        result = tl.log(result)
    elif OP == "LogSumExp":
        result = tl.log(result) + peak
    store(out + row, result, row < count)


def _work_type(op: str, dtype: torch.dtype) -> tl.dtype:
    if dtype.is_floating_point:
        return tl.float64 if dtype == torch.float64 else tl.float32
    if op in ("L2", "LogSum", "LogSumExp"):
        return tl.float64
    return tl.uint64 if dtype == torch.uint64 else tl.int64


def _neutral(op: str, dtype: torch.dtype) -> float:
    if op not in ("Max", "Min"):
        return int(op == "Prod")
    if dtype.is_floating_point:
        return math.inf if op == "Min" else -math.inf
    if dtype == torch.bool:
        return int(op == "Min")
    return torch.iinfo(dtype).max if op == "Min" else torch.iinfo(dtype).min


def reduce(
    op: str, x: Tensor, axes: Tensor | Sequence[int] | None = None, *, keepdims: int, noop_with_empty_axes: int = 0
) -> Tensor:
    named = [] if axes is None else sorted(axis % x.dim() for axis in integers(axes))
    reduced = named if named or noop_with_empty_axes else range(x.dim())
    kept = [axis for axis in range(x.dim()) if axis not in reduced]
    out = x.new_empty([1 if axis in reduced else x.shape[axis] for axis in (range(x.dim()) if keepdims else kept)])

    def layout(chosen: Sequence[int]) -> list[tuple[int, ...]]:
        return collapsed([x.shape[axis] for axis in chosen], [x.stride(axis) for axis in chosen])

    length = math.prod(x.shape[axis] for axis in reduced)
    programs, tiling = row_tiling(out.numel(), length)
    launch(
        reduce_kernel, programs, out, x, out.numel(), *layout(kept), length, *layout(reduced),
        OP=op, WORK=_work_type(op, x.dtype), NEUTRAL=_neutral(op, x.dtype), **tiling,
    )  # fmt: skip
    return out


for _op in ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"):
    launcher(f"Reduce{_op}")(partial(reduce, _op))
