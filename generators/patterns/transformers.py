"""Whole blocks of language models. A fusion of attention or of embeddings fires on nothing less."""

import math
from collections.abc import Sequence

import numpy as np

from ...engine.ir.dims import symbol
from ...engine.ir.dtypes import FLOAT32, INT32, INT64, UINT8, Array
from ...engine.ir.graph import TensorType
from ..builder import Ref
from .idiom import Idiom, template
from .norms import divided_by_rms

_NBITS, _SKIP_NORM = "com.microsoft::MatMulNBits", "com.microsoft::SkipLayerNormalization"
_ROTARY, _GQA = "com.microsoft::RotaryEmbedding", "com.microsoft::GroupQueryAttention"
# Before opset 17, a norm is spelled out in up to ten nodes.
_NORM = "Add " * 10
_HEADS = "MatMul Add Reshape Transpose " * 3


def _hidden(p: Idiom, width: int) -> Ref:
    return p.input((3,), 3, 3, shape=lambda _: (p.g.integer(1, 2), p.g.integer(1, 4), width))


def _matrix(p: Idiom, rows: int, columns: int) -> Array:
    """Scaled as a trained layer's is, so that a softmax does not saturate."""
    return (p.weights((rows, columns), "unit") / math.sqrt(rows)).astype(p.dtype)


def _dense(p: Idiom, x: Ref) -> Ref:
    return p.add("Add", p.add("MatMul", x, _matrix(p, x.shape[-1], x.shape[-1])), p.weights(x.shape[-1:], "unit"))


def _normalized(p: Idiom, x: Ref) -> Ref:
    scale, bias = (p.weights(x.shape[-1:], "unit") for _ in range(2))
    if p.g.opset >= 17:
        return p.add("LayerNormalization", x, scale, bias, axis=-1, epsilon=p.g.choice((1e-5, 1e-12, 0.01)))
    y = divided_by_rms(p, p.add("Sub", x, p.add("ReduceMean", x, axes=[-1])), [-1])
    return p.add("Add", p.add("Mul", y, scale), bias)


def _padding(p: Idiom, batch: int, length: int) -> Ref:
    """From a mask of ones and zeros to what is added to the scores."""
    g = p.g
    kept = np.arange(length) < g.rng().integers(1, length + 1, (batch, 1))
    kept = kept if g.chance(0.7) else g.rng().random((batch, length)) < 0.6
    mask = g.given(kept.astype(g.choice((INT64, INT32, FLOAT32))), "input")
    mask = p.add("Cast", p.add("Unsqueeze", p.add("Unsqueeze", mask, axes=[1]), axes=[2]), to=p.dtype)
    return p.add("Mul", p.add("Sub", 1.0, mask), g.choice((-10000.0, -10000.0, -1e9, -100.0, -1.0)))


@template(
    f"{_NORM} {_HEADS} Unsqueeze Unsqueeze Cast Sub Mul MatMul Div Add Softmax MatMul Transpose Reshape MatMul Add Add",
    weight=4,
    until=12,
)
def encoder_attention(p: Idiom) -> Ref:
    heads, size = p.g.integer(1, 3), p.g.choice((2, 4, 8))
    x = _hidden(p, heads * size)
    if x.name in p.g.inputs and p.g.chance(0.8):
        # As in an exported model. With fixed dims, the projections become Gemms first.
        p.g.inputs[x.name] = TensorType(x.dtype, (symbol("batch"), symbol("sequence"), heads * size))
    rows, x = x.shape[:2], _normalized(p, x)

    def split(perm: Sequence[int]) -> Ref:
        return p.add("Transpose", p.add("Reshape", _dense(p, x), [0, 0, heads, size]), perm=perm)

    query, key, value = map(split, ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]))
    scores = p.add("Add", p.add("Div", p.add("MatMul", query, key), math.sqrt(size)), _padding(p, *rows))
    merged = p.add("Transpose", p.add("MatMul", p.add("Softmax", scores, axis=3), value), perm=[0, 2, 1, 3])
    return p.add("Add", _dense(p, p.add("Reshape", merged, [0, 0, heads * size])), x)


@template("Gather Gather Add Add LayerNormalization com.microsoft::Attention Add", weight=2)
def embedding_before_attention(p: Idiom) -> Ref:
    g = p.g
    batch, length, heads, dtype = g.integer(1, 2), g.integer(1, 4), g.integer(1, 2), g.dtype_among((INT64, INT32))
    width = heads * g.choice((2, 4))

    def embedded(rows: int) -> Ref:
        ids = g.rng().integers(-rows if g.chance(0.2) else 0, rows, (batch, length)).astype(dtype)
        return p.add("Gather", p.weights((rows, width)), g.given(ids, "input"))

    # The positions' own lookup is constant, and so has been folded.
    y = p.add("Add", embedded(5), np.tile(p.weights((1, length, width)), (batch, 1, 1)))
    x = _normalized(p, p.add("Add", y, embedded(2)))
    weights = _matrix(p, width, 3 * width), p.weights((3 * width,), "unit")
    return p.add("Add", p.add("com.microsoft::Attention", x, *weights, num_heads=heads), x)


@template(f"MatMul Add {_SKIP_NORM}")
def bias_before_skip_norm(p: Idiom) -> Ref:
    x = _hidden(p, p.g.width(zero=False, most=17))
    operands = p.g.permutation([_dense(p, x), p.fed(x.shape)])
    return p.add(_SKIP_NORM, *operands, *(p.weights(x.shape[-1:]) for _ in range(2)), epsilon=p.g.maybe(0.01))


def _packed_product(p: Idiom, x: Ref, columns: int) -> Ref:
    depth = x.shape[-1]
    codes = p.g.rng().integers(0, 256, (columns, depth // 16, 8), UINT8)
    scales = (p.weights((columns * depth // 16,), "unit") / 16).astype(p.dtype)
    return p.add(_NBITS, x, codes, scales, K=depth, N=columns, bits=4, block_size=16)


@template(f"{_NBITS} Add")
def packed_linear(p: Idiom) -> Ref:
    y = _packed_product(p, _hidden(p, p.g.choice((16, 32))), p.g.width(zero=False, most=17))
    return p.add("Add", y, p.weights(y.shape[-1:]))


@template(f"MatMul|{_NBITS} MatMul|{_NBITS} MatMul|{_NBITS} {_ROTARY} {_ROTARY} {_GQA}")
def grouped_attention(p: Idiom) -> Ref:
    g, size, is_packed = p.g, 16, p.pick(f"MatMul|{_NBITS}") == _NBITS
    x, shared = _hidden(p, size), g.integer(1, 2)
    (batch, length, _), heads = x.shape, shared * g.integer(1, 2)
    query, key, value = (
        _packed_product(p, x, count * size) if is_packed else p.add("MatMul", x, _matrix(p, size, count * size))
        for count in (heads, shared, shared)
    )
    angles = np.outer(np.arange(length), 0.5 ** np.arange(size // 2))
    places = g.given(np.tile(np.arange(length), (batch, 1)), "input")
    tables = [g.given(function(angles).astype(p.dtype), "initializer") for function in (np.cos, np.sin)]
    query, key = (p.add(_ROTARY, each, places, *tables, interleaved=g.flag()) for each in (query, key))
    pasts = (p.fed((batch, shared, 0, size)) for _ in range(2))
    lengths = g.given(np.full(batch, length - 1, INT32), "input"), g.given(np.array(length, INT32), "input")
    return p.add_many(_GQA, 3, query, key, value, *pasts, *lengths, num_heads=heads, kv_num_heads=shared)[0]
