"""Normalization, attention and rotary embeddings, spelled out as exporters write them."""

import math

import numpy as np

from ...engine.ir.dtypes import BFLOAT16, BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, INT64
from ..builder import Ref
from .activations import biased
from .idiom import Idiom, template


def _normalized_axes(p: Idiom, x: Ref) -> list[int]:
    count = min(p.g.choice((1, 1, 1, 2)), x.rank)
    first = -count if p.g.chance(0.7) else x.rank - count
    return list(range(first, first + count))


def divided_by_rms(p: Idiom, x: Ref, axes: list[int]) -> Ref:
    square = p.add("Pow", x, 2.0) if p.includes("Pow", 0.8) else p.add("Mul", x, x)
    epsilon = p.g.choice((1e-5, 1e-6, 1e-12, 0.01, 1.0))
    root = p.add("Sqrt", p.add("Add", p.add("ReduceMean", square, axes=axes), epsilon))
    return p.add("Mul", x, p.add("Reciprocal", root)) if p.includes("Reciprocal", 0.2) else p.add("Div", x, root)


@template("ReduceMean Sub Pow|Mul ReduceMean Add Sqrt Reciprocal Div|Mul Mul Add", weight=3)
def layer_norm(p: Idiom) -> Ref:
    x = p.input((2, 3, 3), least=1)
    axes = _normalized_axes(p, x)
    y = divided_by_rms(p, p.add("Sub", x, p.add("ReduceMean", x, axes=axes)), axes)
    y = p.add("Mul", y, p.weights(x.shape[axes[0] :]))
    return y if p.g.chance(0.15) else p.add("Add", y, p.weights(x.shape[axes[0] :]))


@template("Pow|Mul ReduceMean Add Sqrt Reciprocal Div|Mul Mul", weight=3)
def rms_norm(p: Idiom) -> Ref:
    x = p.input((2, 3, 3), least=1)
    axes = _normalized_axes(p, x)
    y = divided_by_rms(p, x, axes)
    return p.add("Mul", *p.g.permutation([y, p.either(x.shape[axes[0] :])]))


@template("Cast Pow|Mul ReduceMean Add Sqrt Reciprocal Div|Mul Cast Mul")
def rms_norm_in_float32(p: Idiom) -> Ref:
    x = p.input((2, 3, 3), least=1)
    x = x if x.dtype != FLOAT32 else p.fed(x.shape, dtype=p.g.dtype_among((FLOAT16, BFLOAT16, FLOAT64, INT32)))
    p.dtype = x.dtype
    y = divided_by_rms(p, p.add("Cast", x, to=FLOAT32), [-1])
    return p.add("Mul", p.weights(x.shape[-1:]), p.add("Cast", y, to=x.dtype))


def _layer_normalization(p: Idiom, x: Ref) -> Ref:
    op, width = p.pick("LayerNormalization|LayerNormalization|RMSNormalization"), x.shape[-1:]
    bias = [p.weights(width)] if op == "LayerNormalization" and p.g.chance(0.8) else []
    return p.add(op, x, p.weights(width), *bias, axis=p.g.maybe(-1, x.rank - 1), epsilon=p.g.maybe(1e-12, 0.01))


@template("MatMul Add Add LayerNormalization|RMSNormalization", weight=3)
def skip_layer_norm(p: Idiom) -> Ref:
    x = p.input((3,), least=1)
    y = p.add("MatMul", x, p.weights(x.shape[-1:] * 2)) if p.includes("MatMul", 0.3) else x
    return _layer_normalization(p, p.add("Add", biased(p, y), p.fed(x.shape)))


@template("Gather Gather Add Gather Add LayerNormalization")
def embed_layer_norm(p: Idiom) -> Ref:
    g = p.g
    batch, length, width, dtype = g.dim(), g.dim(), g.dim(), g.dtype_among((INT64, INT32))

    def embedded(rows: int) -> Ref:
        ids = g.rng().integers(-rows if g.chance(0.2) else 0, rows, (batch, length)).astype(dtype)
        return p.add("Gather", p.weights((rows, width)), g.given(ids, "input"))

    positions = np.tile(np.arange(length), (g.choice((batch, 1)), 1))
    y = p.add("Add", embedded(5), p.add("Gather", p.weights((length + g.integer(0, 2), width)), positions))
    return _layer_normalization(p, p.add("Add", y, embedded(2)) if g.chance() else y)


@template("ReduceL2|ReduceL1 Clip|Max Div")
def lp_norm(p: Idiom) -> Ref:
    x = p.input(least=1)
    norm = p.add(p.pick("ReduceL2|ReduceL1"), x, axes=[p.g.axis(x.rank)])
    if p.includes("Clip|Max"):
        least = p.g.choice((1e-12, 2.0))
        norm = p.add("Clip", norm, min=least) if p.pick("Clip|Max") == "Clip" else p.add("Max", norm, least)
    return p.add("Div", x, norm)


@template("ReduceMax Sub Exp ReduceSum Div")
def softmax(p: Idiom) -> Ref:
    x = p.input(least=1)
    axes = [p.g.axis(x.rank)]
    weights = p.add("Exp", p.add("Sub", x, p.add("ReduceMax", x, axes=axes)) if p.includes("ReduceMax|Sub") else x)
    return p.add("Div", weights, p.add("ReduceSum", weights, axes=axes))


def _attended(p: Idiom, query: Ref, transposed_key: Ref, value: Ref) -> Ref:
    g, root = p.g, math.sqrt(max(query.shape[-1], 1))
    scale = ("Div", root) if p.pick("Div|Mul") == "Div" else ("Mul", 1 / root)
    early = g.chance(0.3)
    scores = p.add("MatMul", p.add(scale[0], query, scale[1]) if early else query, transposed_key)
    scores = scores if early else p.add(scale[0], scores, scale[1])
    if p.includes("Add|Where", 0.6):
        shape = g.stretchable(scores.shape)
        if p.pick("Add|Where") == "Add":
            scores = p.add("Add", scores, p.either(shape))
        else:
            scores = p.add("Where", p.fed(shape, dtype=BOOL), scores, g.choice((-1e4, -np.inf)))
    return p.add("MatMul", p.add("Softmax", scores, axis=-1), value)


@template("Transpose MatMul Div|Mul Add|Where Softmax MatMul", weight=2)
def attention(p: Idiom) -> Ref:
    query = p.input((4, 4, 3), least=2)
    shape = (*query.shape[:-2], p.g.dim(), query.shape[-1])
    perm = [*range(query.rank - 2), query.rank - 1, query.rank - 2]
    return _attended(p, query, p.add("Transpose", p.fed(shape), perm=perm), p.fed(shape))


@template("Reshape Transpose Reshape Transpose MatMul Div|Mul Add|Where Softmax MatMul Transpose Reshape")
def attention_with_heads(p: Idiom) -> Ref:
    g = p.g
    batch, length, heads, size = g.dim(), g.dim(), g.integer(1, 3), g.choice((2, 4, 8))
    x = p.input((3,), 3, 3, shape=lambda _: (batch, length, heads * size))
    split = g.choice(([0, 0, heads, size], [batch, length, heads, size], [0, 0, -1, size]))
    query = p.add("Transpose", p.add("Reshape", x, split), perm=[0, 2, 1, 3])
    key = p.add("Transpose", p.add("Reshape", p.fed(x.shape), split), perm=[0, 2, 3, 1])
    merged = p.add("Transpose", _attended(p, query, key, p.fed(query.shape)), perm=[0, 2, 1, 3])
    return p.add("Reshape", merged, [0, 0, heads * size])


@template("MatMul Add MatMul Add MatMul Add Concat")
def parallel_projections(p: Idiom) -> Ref:
    x, width, bias = p.input((3,), least=1), p.g.dim(), p.includes("Add")
    parts = [biased(p, p.add("MatMul", x, p.weights((x.shape[-1], width))), bias) for _ in range(3)]
    return p.add("Concat", *parts, axis=-1) if p.includes("Concat") else parts[-1]


@template("Slice Slice Neg Concat Mul Mul Add")
def rotary(p: Idiom) -> Ref:
    half = p.g.choice((1, 2, 4))
    x = p.input((4,), least=2, shape=lambda rank: (*p.dims(rank - 1), 2 * half))
    first, second = (p.add("Slice", x, [start], [end], axes=[-1]) for start, end in ((0, half), (half, 2**63 - 1)))
    turned = p.add("Concat", p.add("Neg", second), first, axis=-1)
    cos, sin = (p.either(x.shape[-2:], "unit") for _ in range(2))
    return p.add("Add", p.add("Mul", x, cos), p.add("Mul", turned, sin))


@template("Unsqueeze Expand Reshape MatMul")
def repeated_heads(p: Idiom) -> Ref:
    x, times = p.input((4,), 4, 4), p.g.integer(1, 3)
    batch, heads, length, size = x.shape
    repeated = p.add("Expand", p.add("Unsqueeze", x, axes=[2]), [batch, heads, times, length, size])
    value = p.add("Reshape", repeated, [batch, heads * times, length, size])
    return p.add("MatMul", p.fed((batch, heads * times, p.g.dim(), length)), value)
