"""com.microsoft EmbedLayerNormalization and its quantized form."""

from collections.abc import Callable

import numpy as np

from ...engine.ir.dtypes import FLOAT32, INT32
from ..builder import Ref
from ..nodes import Builder, generator
from .quantization import codes, scales, zero_points
from .slicing import indices


def _operands(g: Builder, table: Callable[[tuple[int, ...]], Ref]) -> list[Ref | None]:
    """Up to the mask."""
    batch, length, hidden = g.dim(), g.width(most=17, longest=512), g.width(zero=False, longest=1024)
    words, segments = g.width(zero=False, most=33), g.choice((0, 2, 2, 1))
    mask = np.arange(length) < g.rng().integers(0, length + 1, (batch, 1))
    return [
        indices(g, INT32, (batch, length), words, negative=False),
        indices(g, INT32, (batch, length), segments, negative=False) if segments else None,
        table((words, hidden)),
        table((max(length, 1) + g.integer(0, 2), hidden)),
        table((segments, hidden)) if segments else None,
        table((hidden,)),
        table((hidden,)),
        g.given(mask.astype(INT32)) if g.chance(0.6) else None,
    ]


@generator("com.microsoft::EmbedLayerNormalization")
def embedding(g: Builder) -> None:
    dtype = g.dtype("T")
    ids, _, _, places, *_ = operands = _operands(g, lambda shape: g.fresh(dtype, shape, "moderate"))
    assert ids and places
    shape = (g.choice((ids.shape[0], 1)), ids.shape[1])
    place_ids = indices(g, INT32, shape, places.shape[0], negative=False) if g.chance(0.4) else None
    outputs = [True, g.chance(0.8), g.chance(0.3)]
    index_type = g.maybe(1) if outputs[1] else 0
    g.emit(*operands, place_ids, outputs=outputs, epsilon=g.maybe(1e-5, 0.1), mask_index_type=index_type)


@generator("com.microsoft::QEmbedLayerNormalization")
def quantized_embedding(g: Builder) -> None:
    dtype = g.dtype("T2")
    operands = _operands(g, lambda shape: g.given(codes(g, dtype, shape)))
    factors = [each and g.setting(scales(g, FLOAT32, ())) for each in operands[2:7]]
    offsets = [each and g.setting(zero_points(g, dtype, ())) for each in operands[2:7]]
    g.emit(*operands, *factors, *offsets, outputs=2, epsilon=g.maybe(1e-5, 0.1))
