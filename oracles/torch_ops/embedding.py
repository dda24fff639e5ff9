"""com.microsoft EmbedLayerNormalization and its quantized form."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ...engine.ops.attention_core import padded
from ..lowering import lowering
from .qlinear import real


@lowering("com.microsoft::EmbedLayerNormalization")
def embedding(*inputs: Any, epsilon: float) -> tuple[Tensor, ...]:
    ids, segment_ids, words, places, segments, gamma, beta, mask, place_ids = padded(inputs, 9)
    summed = F.embedding(ids, words) + (places[: ids.shape[1]] if place_ids is None else F.embedding(place_ids, places))
    summed = summed if segments is None else summed + F.embedding(segment_ids, segments)
    lengths = (torch.zeros_like(ids) if mask is None else mask).sum(1, dtype=torch.int32)
    return F.layer_norm(summed, gamma.shape, gamma, beta, epsilon), lengths, summed


@lowering("com.microsoft::QEmbedLayerNormalization")
def quantized_embedding(*inputs: Any, epsilon: float) -> tuple[Tensor, ...]:
    parts = (None if each[0] is None else real(*each).float() for each in zip(inputs[2:7], inputs[8:], inputs[13:]))
    return embedding(*inputs[:2], *parts, inputs[7], epsilon=epsilon)[:2]
