"""Broadcasting arithmetic."""

from functools import partial, reduce

import triton
import triton.language as tl
from torch import Tensor

from .. import launcher
from ..launch import TILE, blocks, broadcast_shape, collapsed, launch
from ..tiles import load, locate, own_indices, remainder, store, widen


@triton.jit
def unary_kernel(out, x, count, OP: tl.constexpr, BLOCK: tl.constexpr):
    index = own_indices(BLOCK)
    value = load(x + index, index < count)
    store(out + index, -value if OP == "Neg" else tl.abs(value), index < count)


@triton.jit
def _floored_remainder(a, b):
    rest = remainder(a, b)
    if a.dtype.is_floating():
        rest = tl.where(rest == 0, tl.where(b < 0, -tl.abs(rest), tl.abs(rest)), rest)
    return tl.where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest)


@triton.jit
def binary_kernel(out, left, right, count, shape, left_strides, right_strides, OP: tl.constexpr, BLOCK: tl.constexpr):
    index = own_indices(BLOCK)
    inside = index < count
    a = load(left + locate(index, shape, left_strides), inside)
    # Masked lanes divide by one.
    b = widen(tl.load(right + locate(index, shape, right_strides), inside, other=1.0))
    if OP == "Add":
        result = a + b
    elif OP == "Sub":
        result = a - b
    elif OP == "Mul":
        result = a * b
    elif OP == "Div":
        # Unlike Python's, Triton's // truncates.
        result = a // b if a.dtype.is_int() else a / b
    elif OP == "TruncatedMod":
        result = remainder(a, b)
    elif OP == "FlooredMod":
        result = _floored_remainder(a, b)
    elif OP == "Max":
        result = tl.maximum(a, b)
    else:
        tl.static_assert(OP == "Min")
        result = tl.minimum(a, b)
    store(out + index, result, inside)


def unary(op: str, x: Tensor) -> Tensor:
    out = x.new_empty(x.shape)
    launch(unary_kernel, blocks(x.numel(), TILE), out, x, x.numel(), OP=op, BLOCK=TILE)
    return out


def binary(op: str, a: Tensor, b: Tensor) -> Tensor:
    out = a.new_empty(broadcast_shape(a.shape, b.shape))
    layout = collapsed(out.shape, a.expand(out.shape).stride(), b.expand(out.shape).stride())
    count = out.numel()
    # A remainder is exact even among subnormals, which libdevice would flush.
    launch(binary_kernel, blocks(count, TILE), out, a, b, count, *layout, OP=op, BLOCK=TILE, enable_reflect_ftz=False)
    return out


def variadic(op: str, *operands: Tensor) -> Tensor:
    return reduce(partial(binary, op), operands)


for _op in ("Neg", "Abs"):
    launcher(_op)(partial(unary, _op))
for _op in ("Add", "Sub", "Mul", "Div"):
    launcher(_op, since=7)(partial(binary, _op))
for _op in ("Max", "Min"):
    launcher(_op)(partial(variadic, _op))


@launcher("Mod")
def mod(a: Tensor, b: Tensor, *, fmod: int) -> Tensor:
    return binary("TruncatedMod" if fmod else "FlooredMod", a, b)
