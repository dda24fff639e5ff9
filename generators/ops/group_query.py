"""com.microsoft GroupQueryAttention: one step, from any state of its cache."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...engine.ir.dtypes import FLOAT32, INT8, INT32, INT64, UINT8, Array, DType
from ..contents import contents
from ..nodes import Builder, generator
from .attention_core import count, divisor, scale, softcap, tokens
from .rotary import tables

OP = "com.microsoft::GroupQueryAttention"


@dataclass(frozen=True)
class Step:
    length: int
    """Of the query, padding included."""
    before: list[int]
    after: list[int]
    """Per batch entry, the tokens that it has seen."""
    total: int


@dataclass(frozen=True)
class Layer:
    """What stays the same from step to step."""

    dtype: DType
    heads: int
    groups: int
    size: int
    packed: bool
    attributes: dict[str, Any]
    pairs: int
    """The width of the rotary caches, or 0."""
    names_positions: bool
    bias: tuple[bool, bool] | None
    """Whether there is a bias, and whether it varies over the batch and over the heads."""
    sink: bool
    chunked: bool
    """Whether query_seqlens says how much of the query is padding."""
    total_rank: int

    @property
    def window(self) -> int:
        """The rows that a windowed cache needs, or 0 for a cache that keeps everything."""
        return self.attributes["local_window_size"] if self.attributes["sliding_window_cache"] else 0

    @property
    def bits(self) -> int | None:
        """Of an element of a quantized cache."""
        return self.attributes.get("kv_cache_bit_width")

    def _scale(self, g: Builder, mode: str) -> Array:
        shape = (1, self.groups, 1, self.size) if mode == "PER_CHANNEL" else (1,)
        # The levels span ±2 to ±8, so that some values saturate. A power of two makes ties.
        exponents = g.rng().uniform(1, 3, shape) if g.chance() else g.rng().integers(1, 4, shape)
        return np.asarray(2.0**exponents / (8 if self.bits == 4 else 128), FLOAT32)

    def weights(self, g: Builder, rows: int) -> dict[str, Array]:
        rotary = tables(g, self.dtype, (rows, self.pairs)) if self.pairs else {}
        scales = {f"{side}_scale": self._scale(g, self.attributes[f"{side}_quant_type"]) for side in "kv" if self.bits}
        return (
            rotary | scales | ({"head_sink": contents(g, self.dtype, (self.heads,), "moderate")} if self.sink else {})
        )

    def past(self, g: Builder, batch: int, capacity: int) -> dict[str, Array]:
        names, shape = ("past_key", "past_value"), (batch, self.groups, capacity, self.size)
        if not self.bits:
            return {name: contents(g, self.dtype, shape, "moderate") for name in names}
        shape = (*shape[:3], self.size * self.bits // 8)
        return {name: g.rng().integers(0, 256, shape).astype(INT8 if self.bits == 8 else UINT8) for name in names}

    def query(self, g: Builder, step: Step) -> Array:
        hidden = (self.heads + 2 * self.groups * self.packed) * self.size
        return contents(g, self.dtype, (len(step.after), step.length, hidden), "moderate")

    def feeds(self, g: Builder, step: Step, rows: int) -> dict[str, Array]:
        """All that a step brings but its query and its past. `rows` is the length of the rotary caches."""
        batch = len(step.after)
        arrays = {
            name: contents(g, self.dtype, (batch, step.length, self.groups * self.size), "moderate")
            for name in (() if self.packed else ("key", "value"))
        }
        arrays["seqlens_k"] = np.array(step.after, INT32) - 1
        arrays["total_sequence_length"] = np.full((1,) * self.total_rank, step.total, INT32)
        if self.names_positions:
            starts = np.array(step.before, INT64)[:, None] + g.integer(0, rows - max(step.before) - step.length)
            shuffled = g.chance(0.3)
            arrays["position_ids"] = starts + np.arange(step.length)
            if shuffled:
                arrays["position_ids"] = g.rng().integers(0, rows - step.length + 1, (batch, step.length))
        if self.bias:
            shape = (batch if self.bias[0] else 1, self.heads if self.bias[1] else 1, step.length, step.total)
            arrays["attention_bias"] = contents(g, self.dtype, shape, "moderate")
        if self.chunked:
            arrays["query_seqlens"] = np.array(step.after, INT32) - np.array(step.before, INT32)
        return arrays


def _head_size(g: Builder) -> int:
    # onnxruntime takes only multiples of 8, and of 16 with rotary.
    return g.width(zero=False, most=33) if g.chance(0.04) else g.choice((8, 8, 16, 16, 16, 16, 24, 32, 32, 64, 80, 128))


def _quantization(g: Builder, size: int) -> dict[str, Any]:
    if not g.chance(0.2):
        return {}
    modes = ("PER_TENSOR", "PER_CHANNEL")
    mode = g.choice(modes)
    return {
        "k_quant_type": mode,
        # onnxruntime's CPU kernel takes only equal modes.
        "v_quant_type": g.choice(modes) if g.chance(0.1) else mode,
        "kv_cache_bit_width": 4 if size % 2 == 0 and g.chance() else 8,
    }


def layer(g: Builder, dtype: DType, heads: int, size: int, *, may_pack: bool = True) -> Layer:
    rotary = size > 1 and g.chance(0.6 if size % 16 == 0 else 0.03)
    pairs = (
        0 if not rotary else g.integer(1, size // 2) if size % 16 else 8 * (size // 16 - g.integer(0, size // 16 - 1))
    )
    causal = g.flag() if g.chance(0.25) else None
    window = g.choice((1, 2, 2, 3, 4, 8, -1, 0)) if causal != 0 and g.chance(0.35) else None
    windowed = (window or 0) > 0 and g.chance(0.25)
    attributes = {
        "num_heads": heads,
        "kv_num_heads": (groups := divisor(g, heads)),
        "causal": causal,
        "local_window_size": window,
        "sliding_window_cache": 1 if windowed else None,
        "do_rotary": 1 if rotary else 0 if g.chance(0.1) else None,
        "rotary_interleaved": g.flag() if rotary else None,
        "scale": 0.0 if g.chance(0.05) else scale(g),
        "softcap": softcap(g),
        "smooth_softmax": g.flag() if g.chance(0.15) else None,
        "qk_output": g.integer(1, 2) if not windowed and g.chance(0.15) else None,
    }
    return Layer(
        dtype,
        heads,
        groups,
        size,
        packed=may_pack and g.chance(0.3),
        attributes=attributes,
        pairs=pairs,
        names_positions=rotary and g.chance(0.35),
        bias=(g.chance(), g.chance()) if g.chance(0.2) else None,
        sink=g.chance(0.15),
        chunked=causal != 0 and g.chance(0.1),
        total_rank=g.integer(0, 1),
    )


def new_layer(g: Builder, dtype: DType) -> Layer:
    return layer(g, dtype, g.choice((1, 2, 2, 3, 4, 4, 6)), _head_size(g))


def next_step(g: Builder, plan: Layer, before: list[int], length: int) -> Step:
    """A prompt is right-padded to its longest entry; later, only a chunked layer knows of padding."""
    new = [length] * len(before)
    if plan.chunked:
        new = [length - g.integer(0, length - (seen == 0)) for seen in before]
    elif not any(before) and g.chance():
        new = g.permutation([length, *(length - g.integer(0, length - 1) for _ in before[1:])])
    after = [seen + added for seen, added in zip(before, new)]
    return Step(length, before, after, max(before) + length)


def outputs(plan: Layer) -> int:
    return 4 if plan.attributes["qk_output"] else 3


@generator(OP)
def group_query(g: Builder) -> None:
    def fits(shape: tuple[int, ...]) -> bool:
        return len(shape) == 3 and 0 not in shape and shape[2] % 8 == 0

    query = None
    if g.nodes and g.existing(lambda ref: fits(ref.shape) and ref.dtype in g.allowed(), "moderate"):
        query = g.operand(3, 3, "moderate", fits=fits, shape=lambda: (1, 1, 8))
        heads = divisor(g, query.shape[2] // 8)
        plan = layer(g, query.dtype, heads, query.shape[2] // heads, may_pack=False)
    else:
        plan = new_layer(g, g.dtype())
    plan = replace(plan, attributes=plan.attributes | _quantization(g, plan.size))
    batch, length = query.shape[:2] if query else (count(g), 1 if not g.chance(0.6) else tokens(g))
    before = [0] * batch
    if (batch == 1 or length == 1 or plan.chunked) and not g.empty and g.chance(0.7):
        longest = tokens(g)
        before = g.permutation([longest, *(longest - g.integer(0, longest) for _ in range(batch - 1))])
    step = next_step(g, plan, before, length)
    rows = step.total + g.integer(0, 3)
    arrays = plan.feeds(g, step, rows) | plan.weights(g, rows)
    if plan.window:
        arrays |= plan.past(g, batch, plan.window + g.integer(0, 3))
    elif not (plan.packed or plan.chunked) and g.chance(0.12):
        # Another layer has put this step's keys and values into the cache.
        arrays |= {name: arrays[name][:, :0] for name in ("key", "value")}
        arrays |= plan.past(g, batch, step.total + g.integer(0, 3))
    elif any(before) or plan.chunked or plan.bits or g.empty or g.chance(0.4):
        arrays |= plan.past(g, batch, step.total + g.integer(0, 3) if not g.empty and g.chance() else max(before))
    query = query or g.given(plan.query(g, step))
    refs = {name: g.given(array) for name, array in arrays.items()}
    count_of_outputs = 1 if "past_key" not in refs and outputs(plan) == 3 and g.chance(0.15) else outputs(plan)
    g.emit(query, outputs=count_of_outputs, **refs, **plan.attributes)
