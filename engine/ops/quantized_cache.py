"""The 8-bit and 4-bit caches of GroupQueryAttention. A level is a signed count of steps of the scale."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..errors import Undefined, UnsupportedModel, require
from ..inference.rules import agree
from ..ir.dims import Dim, ceil_divide
from ..ir.dtypes import BY_NAME, FLOAT32, INT8, UINT8, DType
from ..ir.graph import TensorType
from ..numerics import bounds
from ..numerics.tensor import Tensor
from .attention_core import merge_heads, split_heads
from .quantization import centred, quantize

CACHE_TYPES = (INT8, UINT8, BY_NAME["float8_e4m3fn"])
CACHE_ATTRIBUTES = {"k_quant_type": "NONE", "v_quant_type": "NONE", "kv_cache_bit_width": 0}
_NIBBLE_OF_ZERO = 8


def cache_width(given: dict[str, Any], size: Dim, attributes: dict[str, Any]) -> Dim:
    """The last dim of the caches, once the scales and the attributes of quantization are found to fit."""
    for side in "kv":
        mode, scale = attributes[f"{side}_quant_type"], given[f"{side}_scale"]
        require(mode in ("NONE", "PER_TENSOR", "PER_CHANNEL"), f"{side}_quant_type is {mode!r}")
        require((mode == "NONE") == (scale is None), f"{side}_quant_type and {side}_scale go together")
        if scale is not None and scale.dims is not None:
            needed = attributes["kv_num_heads"] * size if mode == "PER_CHANNEL" else 1
            agree(math.prod(scale.dims), needed, f"the elements of {side}_scale against those that {mode} needs")
    bits = attributes["kv_cache_bit_width"]
    if given["k_scale"] is None:
        require(bits == 0, f"kv_cache_bit_width is {bits}, but the cache is not quantized")
        return size
    require(bits in (4, 8), f"kv_cache_bit_width is {bits}, but must be 4 or 8")
    past: TensorType | None = given["past_key"]
    if past is not None and past.dtype is not None:
        require(past.dtype in ((UINT8,) if bits == 4 else CACHE_TYPES), f"a {bits}-bit cache cannot be {past.dtype}")
    return ceil_divide(size, 8 // bits)


class Quantizer(NamedTuple):
    scale: Tensor
    """As [head, 1, channel]."""
    bits: int

    def levels(self, x: Tensor) -> Tensor:
        zero = Tensor(0, BY_NAME[f"int{self.bits}"])
        levels = quantize(merge_heads(x), self.scale.reshape(-1), zero, axis=2)
        return split_heads(Tensor(levels.value, INT8, levels.radius), x.shape[1])

    def values(self, levels: Tensor, dtype: DType) -> Tensor:
        return bounds.convert(bounds.mul(centred(levels, None, FLOAT32), self.scale), dtype)

    def unpacked(self, cache: Tensor) -> Tensor:
        if self.bits == 8:
            return cache
        nibbles = np.stack([cache.value & 15, cache.value >> 4], -1).astype(INT8)
        levels = Tensor(nibbles - _NIBBLE_OF_ZERO, INT8).opened(cache.radii[..., None] > 0)
        return levels.reshape(*cache.shape[:3], 2 * cache.shape[3])

    def packed(self, levels: Tensor) -> Tensor:
        if self.bits == 8:
            return levels
        nibbles, radii = (levels.value + _NIBBLE_OF_ZERO).astype(UINT8), levels.radii
        return Tensor(nibbles[..., ::2] + 16 * nibbles[..., 1::2], UINT8, radii[..., ::2] + 16 * radii[..., 1::2])


def quantizer(scale: Tensor, past: Tensor | None, size: int, bits: int) -> Quantizer:
    if past is None or (size % 2 if bits == 4 else past.dtype != INT8):
        raise UnsupportedModel("the engine lacks quantized caches other than a past of int8 or of whole 4-bit pairs")
    if not np.all((scale.value > 0) & (scale.value < np.inf)):
        raise Undefined("the scale of a cache is not a positive number")
    groups = past.shape[1]
    return Quantizer(scale.reshape(-1).broadcast_to((groups * size,)).reshape(groups, 1, size), bits)
