"""What kernels share. Every step that differs between the interpreter and a GPU is in this file."""

from . import mode  # isort: skip

import triton
import triton.language as tl
from triton.language.extra import libdevice

INTERPRETED = tl.constexpr(mode.INTERPRETED)
INFINITY = tl.constexpr(float("inf"))


@triton.jit
def own_indices(BLOCK: tl.constexpr):
    return tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)


@triton.jit
def locate(index, shape, strides):
    """The offset in a strided tensor of the element that row-major order puts at `index`."""
    offset = 0
    for axis in tl.static_range(len(shape) - 1, 0, -1):
        offset = offset + index % shape[axis] * strides[axis]
        index = index // shape[axis]
    return offset + index * strides[0]


@triton.jit
def widen(x):
    """16-bit floats as float32, and anything else as it is."""
    if INTERPRETED and x.dtype == tl.bfloat16:
        x = (x.to(tl.uint16, bitcast=True).to(tl.uint32) << 16).to(tl.float32, bitcast=True)
    elif x.dtype == tl.bfloat16 or x.dtype == tl.float16:
        x = x.to(tl.float32)
    return x


@triton.jit
def narrow(x, dtype: tl.constexpr):
    """Rounds to the nearest, ties to even. The interpreter's own cast to bfloat16 truncates."""
    if INTERPRETED and dtype == tl.bfloat16:
        bits = x.to(tl.float32).to(tl.uint32, bitcast=True)
        upper = tl.where(x == x, (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16, 0x7FC0)
        x = upper.to(tl.uint16).to(tl.bfloat16, bitcast=True)
    return x.to(dtype)


@triton.jit
def load(pointers, mask):
    """Widened, and zero where masked."""
    return widen(tl.load(pointers, mask, other=0.0))


@triton.jit
def store(pointers, x, mask):
    tl.store(pointers, narrow(x, pointers.dtype.element_ty), mask)


@triton.jit
def dot(a, b, total):
    """total + a·b, summed in float32. A GPU would by default cut float32 operands to tf32."""
    if INTERPRETED:
        a, b = widen(a), widen(b)
    return tl.dot(a, b, total, input_precision="ieee")


@triton.jit
def remainder(a, b):
    """With the sign of a, and exact, which a GPU's % on floats is not."""
    return a % b if INTERPRETED or a.dtype.is_int() else libdevice.fmod(a, b)


@triton.jit
def _multiply(a, b):
    return a * b


@triton.jit
def row_products(x):
    """The interpreter would run a tl.reduce of our own one element at a time, so there each step halves the rows."""
    if INTERPRETED:
        while x.shape[1] > 1:
            even, odd = tl.split(tl.reshape(x, (x.shape[0], x.shape[1] // 2, 2)))
            x = even * odd
    return tl.reduce(x, 1, _multiply)


@triton.jit
def tanh(x):
    """The interpreter has no libdevice."""
    decay = tl.exp(-2.0 * tl.abs(x))
    return tl.where(x < 0, decay - 1.0, 1.0 - decay) / (1.0 + decay)


@triton.jit
def finite_or_zero(peak):
    """What to subtract before exp: an infinite peak would turn its whole row into NaN."""
    return tl.where(tl.abs(peak) < INFINITY, peak, 0.0)
