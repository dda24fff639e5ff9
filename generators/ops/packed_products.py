"""Matrix products whose weights are quantized in blocks and packed into bytes."""

import numpy as np

from ...engine.ir.dtypes import INT32, UINT8, Array
from ...engine.ops.packed_products import FORMATS, block_count
from ..builder import Ref
from ..contents import contents
from ..nodes import Builder, generator
from .products import product_need


def _activations(g: Builder, block_size: int) -> Ref:
    """Rows that end inside a block, on its edge or just past it."""

    def shape() -> tuple[int, ...]:
        blocks = g.choice((1, 2, 2, 3, 4, 5) if block_size <= 128 else (1, 2))
        length = max(blocks * block_size - g.choice((0, 0, 0, 1, block_size - 1, block_size // 2, 7)), 1)
        rows = g.choice(((1,), (g.dim(),), (g.dim(), g.dim()), (g.width(most=17),), ()))
        return *((0, *rows[1:]) if g.empty and g.chance(0.7) else rows), length

    return g.operand(1, 4, product_need(g), shape=shape, fits=lambda dims: dims[-1] > 0)


def _columns(g: Builder, length: int) -> int:
    return g.width(zero=False, most=65 if length <= 128 else 17 if length <= 512 else 9)


def _weight(g: Builder, array: Array) -> Ref:
    """Runtimes repack constant weights when they load a model, and take other code paths for the rest."""
    return g.given(array, g.choice(("initializer", "initializer", "initializer", "input")))


@generator("com.microsoft::MatMulNBits")
def matmul_nbits(g: Builder) -> None:
    bits, block_size = g.maybe(4, 8, 8, 2), g.choice((16, 16, 16, 32, 32, 32, 64, 64, 128, 128, 256, 512, 1024))
    a = _activations(g, block_size)
    length, rng = a.shape[-1], g.rng()
    columns, blocks, width = _columns(g, length), block_count(length, block_size), bits or 4

    def table(array: Array) -> Ref:
        return _weight(g, array.ravel() if g.chance(0.3) else array)

    packed = rng.integers(0, 256, (columns, blocks, block_size * width // 8), UINT8)
    if g.empty and g.chance(0.4):
        packed = np.delete(packed, slice(None), g.axis(3))
    b = _weight(g, packed)
    scales = table(contents(g, a.dtype, (columns, blocks), g.choice(("nonzero", "unit"))))
    zero_points = None
    if (style := g.maybe("packed", "packed", "float")) == "packed":
        zero_points = table(rng.integers(0, 256, (columns, block_count(blocks * width, 8)), UINT8))
    elif style == "float":
        zero_points = table(rng.uniform(0, 2**width - 1, (columns, blocks)).astype(a.dtype))
    groups = _weight(g, rng.permutation(np.arange(length, dtype=INT32) // block_size)) if g.chance(0.2) else None
    bias = g.tensor(a.dtype, [columns], "moderate") if g.chance(0.4) else None
    level = g.maybe(None, 0, 1, 2, 3, 4, 4, 4)
    g.emit(
        a,
        b,
        scales,
        zero_points,
        groups,
        bias,
        K=length,
        N=columns,
        bits=bits,
        block_size=block_size,
        accuracy_level=level,
    )


@generator("pkg.nxrt::BlockQuantizedMatMul")
def block_quantized_matmul(g: Builder) -> None:
    name = g.choice([name for name, layout in FORMATS.items() if layout.decode])
    a = _activations(g, FORMATS[name].values)
    length, rng = a.shape[-1], g.rng()
    columns = _columns(g, length)
    blocks = (columns, block_count(length, FORMATS[name].values))
    packed = rng.integers(0, 256, (*blocks, FORMATS[name].bytes), UINT8)
    # Random bytes make scales of every magnitude, which mostly overflow.
    if not g.chance(0.05):
        if name == "mxfp4":
            packed[..., 0] = rng.integers(122, 130, blocks)
        else:
            packed[..., :2] = rng.uniform(-0.02, 0.02, (*blocks, 1)).astype("<f2").view(UINT8)
    bias = g.tensor(a.dtype, [columns], "moderate") if g.chance(0.4) else None
    g.emit(a, _weight(g, packed), bias, K=length, N=columns, format=name, block_layout_version=g.maybe(1))
