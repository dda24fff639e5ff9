"""Small codes packed into words, and the block formats of GGUF files."""

import math
from typing import Any

import numpy as np

from ...engine.ir.dtypes import UINT8, UINT32, Array, to_code
from ...engine.numerics.tensor import Tensor
from ...engine.ops import packing
from ..nodes import Builder, generator


def _codes(g: Builder) -> tuple[Array, dict[str, Any]]:
    """Codes to pack, and the attributes that Pack and Unpack share."""
    shape = g.shape(1, 4)
    bits, radix, size = g.integer(1, 8), None, None
    if g.chance():
        radix = g.choice((3, 2, 5, 6, 7, 10, 16, 255, 256))
        size = g.choice((g.integer(1, 5), int(62 / math.log2(radix))))
    attributes = {"axis": g.maybe(g.axis(len(shape))), "bits": None if radix else bits}
    return g.rng().integers(0, radix or 2**bits, shape, UINT8), attributes | {"radix": radix, "group_size": size}


@generator("Pack")
def pack(g: Builder) -> None:
    codes, attributes = _codes(g)
    g.emit(g.given(codes), output_type=g.maybe(UINT8, UINT32, UINT32), **attributes)


@generator("Unpack")
def unpack(g: Builder) -> None:
    codes, attributes = _codes(g)
    axis, dtype = -1 if attributes["axis"] is None else attributes["axis"], g.dtype()
    words = packing.pack(Tensor.of(codes), output_type=to_code(dtype), **attributes | {"axis": axis}).value
    if attributes["bits"] and g.chance():
        # Any bits are valid codes, and those past the last code must be ignored.
        words = np.frombuffer(g.rng().bytes(words.nbytes), dtype).reshape(words.shape).copy()
    g.emit(g.given(words), count=codes.shape[axis], **attributes)


@generator("DequantizePacked")
def dequantize_packed(g: Builder) -> None:
    name = g.choice([name for name, each in packing.FORMATS.items() if each.decode])
    elements, size, _ = packing.FORMATS[name]
    *rows, blocks = (min(dim, 3) for dim in g.shape(1, 3))
    payload = g.rng().integers(0, 256, math.prod(rows) * blocks * size, UINT8)
    output_dtype = g.maybe(*g.allowed("T"))
    g.emit(g.given(payload), format=name, shape=[*rows, blocks * elements], output_dtype=output_dtype)
