"""com.microsoft EmbedLayerNormalization and its quantized form: BERT's three lookups, summed and normalized."""

from functools import reduce

import numpy as np

from ..errors import require
from ..facts import note
from ..inference.rules import agree, check_rank, check_shape, check_single, differ
from ..ir.dims import Shape, at_most
from ..ir.dtypes import FLOAT16, FLOAT32, INT32
from ..ir.graph import TensorType
from ..ir.signatures import declare
from ..numerics import bounds
from ..numerics.tensor import Tensor
from ..registry import operator
from .attention_core import padded
from .normalization import check_settings, layer_norm
from .qlinear import BYTES, real
from .slicing import checked_indices

declare(
    "com.microsoft::EmbedLayerNormalization",
    "input_ids:int32 segment_ids:int32? word_embedding:T position_embedding:T segment_embedding:T? gamma:T beta:T"
    " mask:int32? position_ids:int32?",
    "output:T mask_index:int32? embedding_sum:T?",
    {"T": (FLOAT32, FLOAT16)},
    {"epsilon": 1e-12, "mask_index_type": int},
)


def _shapes(*operands: TensorType, epsilon: float) -> list[Shape]:
    ids, segment_ids, words, places, segments, gamma, beta, mask, place_ids = padded(operands, 9)
    check_settings(epsilon)
    check_rank(ids, [2], "input_ids")
    require((segment_ids is None) == (segments is None), "segment_ids and segment_embedding go together")
    check_rank(gamma, [1], "gamma")
    hidden = gamma.shape[0]
    for table in filter(None, (words, places, segments)):
        check_rank(table, [2], "an embedding")
        hidden = agree(hidden, table.shape[1], "the hidden sizes")
    require(not at_most(hidden, 0), "the hidden size is 0")
    check_shape(beta, [hidden], "beta")
    check_shape(segment_ids, ids.shape, "segment_ids")
    check_shape(mask, ids.shape, "the mask")
    if place_ids is not None:
        check_rank(place_ids, [2], "position_ids")
        check_shape(place_ids, (ids.shape[0] if differ(place_ids.shape[0], 1) else 1, ids.shape[1]), "position_ids")
    return [(*ids.shape, hidden), ids.shape[:1], (*ids.shape, hidden)]


def embedding_shapes(
    *operands: TensorType, epsilon: float, mask_index_type: int | None, output_names: tuple[str, ...]
) -> list[Shape]:
    wanted = (None, 1) if any(output_names[1:2]) else (0,)
    require(mask_index_type in wanted, "mask_index_type is 0 if, and only if, there is no output mask_index")
    return _shapes(*operands, epsilon=epsilon)


def _mask_index(mask: Tensor | None, rows: int) -> Tensor:
    """The place of each row's first 0. It is open without a mask, and unless all ones come before all zeros."""
    if mask is None:
        return Tensor(np.zeros(rows), INT32, np.inf)
    counts = (mask.value == 1).sum(1)
    is_padding = mask.value == (np.arange(mask.shape[1]) < counts[:, None])
    return Tensor(counts, INT32).opened(~(is_padding & (mask.radii == 0)).all(1))


@operator("com.microsoft::EmbedLayerNormalization", embedding_shapes)
def embedding(*operands: Tensor | None, epsilon: float) -> list[Tensor]:
    ids, segment_ids, words, places, segments, gamma, beta, mask, place_ids = padded(operands, 9)
    lookups = ((words, ids), (places, place_ids or Tensor(np.arange(ids.shape[1]), INT32)), (segments, segment_ids))
    rows = (table[checked_indices(at, table.shape[0], negative=False)] for table, at in lookups if table)
    summed = reduce(bounds.add, rows)
    y = layer_norm(summed, gamma, beta, axis=-1, epsilon=epsilon, stash_type=1)[0]
    return [y, _mask_index(mask, ids.shape[0]), summed]


_PARTS = ("word_embedding", "position_embedding", "segment_embedding", "gamma", "beta")


def _parameters(suffix: str, kind: str) -> str:
    return " ".join(f"{name}{suffix}:{kind}{'?' * name.startswith('segment')}" for name in _PARTS)


declare(
    "com.microsoft::QEmbedLayerNormalization",
    f"input_ids:int32 segment_ids:int32? {_parameters('', 'T2')} mask:int32?"
    f" {_parameters('_scale', 'float32')} {_parameters('_zero_point', 'T2')}",
    "layernorm_out:float32 mask_index_out:int32",
    {"T2": BYTES},
    {"epsilon": 1e-12},
)


def quantized_embedding_shapes(*operands: TensorType, epsilon: float) -> list[Shape]:
    for parameter in operands[8:]:
        check_single(parameter, "a scale or a zero point")
    require(len({each is None for each in (operands[4], operands[10], operands[15])}) == 1, "segments lack a part")
    return _shapes(*operands[:8], epsilon=epsilon)[:2]


@operator("com.microsoft::QEmbedLayerNormalization", quantized_embedding_shapes)
def quantized_embedding(*operands: Tensor, epsilon: float) -> list[Tensor]:
    parts = (each and real(each, scale, zero) for each, scale, zero in zip(operands[2:7], operands[8:], operands[13:]))
    return embedding(*operands[:2], *parts, operands[7], epsilon=epsilon)[:2]


note("com.microsoft::EmbedLayerNormalization com.microsoft::QEmbedLayerNormalization", data_input=2)
