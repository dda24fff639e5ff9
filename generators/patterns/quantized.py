"""Quantization around other operators, which optimizers drop, move, or fuse into integer kernels."""

from typing import Any, NamedTuple

import numpy as np

from ...engine.ir.dtypes import BOOL, BY_NAME, INT8, INT16, INT32, UINT8, UINT16, Array, DType, limits
from ...engine.ops.casts import bit_width
from ..builder import Ref
from ..ops.quantization import codes, scales, zero_points
from .activations import activation
from .convolutions import filters, image
from .idiom import Idiom, template

_Q, _DQ = "QuantizeLinear", "DequantizeLinear"


class Grid(NamedTuple):
    scale: Array
    zero_point: Array


def _code_type(p: Idiom) -> DType:
    wide = (UINT16, INT16) if p.g.opset >= 21 else ()
    return p.g.choice((UINT8, UINT8, UINT8, INT8, INT8, INT8, *wide))


def _grid(p: Idiom, dtype: DType, reach: float = 4.0) -> Grid:
    """One that holds about ±reach."""
    return Grid(scales(p.g, p.dtype, (), 2 * reach / 2 ** bit_width(dtype)), zero_points(p.g, dtype, ()))


def _grid_for(p: Idiom, y: Ref, dtype: DType) -> Grid:
    size = np.abs(y.tensor.value.astype(float))
    return _grid(p, dtype, float(size[np.isfinite(size)].max(initial=0.01)))


def _linear(p: Idiom, op: str, x: Ref, grid: Grid) -> Ref:
    implied = not grid.zero_point.any() and (op == _DQ or grid.zero_point.dtype == UINT8) and p.g.chance(0.3)
    return p.add(op, x, *grid[: 1 if implied else 2])


def _dequantized(p: Idiom, shape: tuple[int, ...], grid: Grid) -> Ref:
    return _linear(p, _DQ, p.g.given(codes(p.g, grid.zero_point.dtype, shape), "input"), grid)


def _entering(p: Idiom, x: Ref) -> tuple[Ref, Grid]:
    """A dequantized tensor like x: x itself after a round trip, or a quantized input in its place."""
    grid = _grid(p, _code_type(p))
    if x.name in p.g.feeds and p.g.chance(0.7):
        return _dequantized(p, x.shape, grid), grid
    return _linear(p, _DQ, _linear(p, _Q, x, grid), grid), grid


def _leaving(p: Idiom, y: Ref, grid: Grid) -> Ref:
    if y.dtype != p.dtype:
        return y
    y = _linear(p, _Q, y, grid)
    return _linear(p, _DQ, y, grid) if p.g.chance(0.25) else y


@template(f"{_Q} {_DQ} {_Q} {_DQ}", weight=2)
def round_trips(p: Idiom) -> Ref:
    x, dtype = p.input(), _code_type(p)
    grid = _grid(p, dtype)
    x = _linear(p, _DQ, _linear(p, _Q, x, grid), grid)
    grid = _grid(p, dtype) if p.g.chance(0.6) else grid
    x = _linear(p, _Q, x, grid)
    return _linear(p, _DQ, x, grid) if p.g.chance(0.8) else x


@template(f"{_DQ} {_Q} Identity")
def requantized(p: Idiom) -> Ref:
    grid = _grid(p, _code_type(p))
    return p.add("Identity", _linear(p, _Q, _dequantized(p, p.dims(p.g.rank()), grid), grid))


_MOVES = (
    "Reshape|Transpose|Squeeze|Unsqueeze|Flatten|Expand|Tile|Slice|Gather|GatherElements|Split|DepthToSpace"
    "|SpaceToDepth|ReduceMax|ReduceMin|ArgMax|TopK"
)
_NEAR_MOVES = "Resize|Pad|MaxPool|Abs|Relu"


@template(f"{_Q} {_DQ} {_MOVES} {_Q} {_DQ}", weight=4)
def quantized_move(p: Idiom) -> Ref:
    """With one grid on both sides, an operator that only moves elements can work on the codes."""
    return _between_grids(p, p.pick(_MOVES))


@template(f"{_Q} {_DQ} {_NEAR_MOVES} {_Q} {_DQ}", weight=5)
def quantized_near_move(p: Idiom) -> Ref:
    """These can only for some modes, paddings and zero points."""
    return _between_grids(p, p.pick(_NEAR_MOVES))


def _between_grids(p: Idiom, op: str) -> Ref:
    g = p.g
    x = image(p) if op in ("Resize", "MaxPool", "DepthToSpace", "SpaceToDepth") else p.input(least=1)
    x, grid = _entering(p, x)
    y = p.around(op, x)
    return y if g.chance(0.1) else _leaving(p, y, _grid_for(p, y, grid.zero_point.dtype) if g.chance(0.15) else grid)


@template(f"Identity Reshape|Transpose|Unsqueeze|Slice|MaxPool {_Q}")
def move_before_quantizing(p: Idiom) -> Ref:
    y = p.around(p.pick("Reshape|Transpose|Unsqueeze|Slice|MaxPool"), p.add("Identity", image(p)))
    return _linear(p, _Q, y, _grid(p, _code_type(p)))


_UNARY = "Sigmoid|LeakyRelu|Softmax|AveragePool|GlobalAveragePool|ReduceMean|Tanh"


@template(f"{_Q} {_DQ} {_UNARY} {_Q} {_DQ}", weight=4)
def quantized_function(p: Idiom) -> Ref:
    op = p.pick(_UNARY)
    x, grid = _entering(p, image(p) if "Pool" in op else p.input(least=1))
    y = p.around(op, x)
    return _leaving(p, y, _grid_for(p, y, grid.zero_point.dtype))


@template(f"{_Q} {_DQ} {_DQ} Add|Mul|Concat|Where {_Q} {_DQ}", weight=4)
def quantized_pair(p: Idiom) -> Ref:
    g, op = p.g, p.pick("Add|Mul|Concat|Where")
    a, grid = _entering(p, p.input(least=1))
    dtype = grid.zero_point.dtype
    b = _dequantized(p, a.shape if op == "Concat" else g.stretchable(a.shape), _grid(p, dtype) if g.chance() else grid)
    if op == "Where":
        y = p.add(op, p.fed(a.shape, dtype=BOOL), a, 0.5 if g.chance(0.3) else b)
    else:
        y = p.add(op, a, b, axis=g.axis(a.rank) if op == "Concat" else None)
    return _leaving(p, y, grid if g.chance(0.3) else _grid_for(p, y, dtype))


@template(f"Relu|Clip {_Q} {_DQ}", weight=2)
def clamp_before_quantizing(p: Idiom) -> Ref:
    """The clamp is redundant if the grid ends inside it."""
    y, dtype = activation(p, p.input(), p.pick("Relu|Clip")), _code_type(p)
    grid = _grid(p, dtype, p.g.choice((3.0, 1.0, 0.5)))
    least = np.asarray(limits(dtype)[0], dtype)
    return _leaving(p, y, grid._replace(zero_point=least) if p.g.chance(0.6) else grid)


def _quantized_weights(p: Idiom, shape: tuple[int, ...], axis: int) -> tuple[Ref, Array]:
    g = p.g
    axis = g.axis(len(shape)) if g.chance(0.3) else axis
    dtype, each = g.choice((INT8, UINT8)), (shape[axis],) if g.opset >= 13 and g.chance() else ()
    scale, zero_point = scales(g, p.dtype, each, 0.01), np.full(each, zero_points(g, dtype, ()))
    # Seven bits leave room in the 16-bit sums of pairs that x86 kernels take.
    weights = codes(g, dtype, shape) // dtype.type(g.choice((2, 2, 1)))
    return p.add(_DQ, weights, scale, zero_point, axis=axis if each else None), scale


@template(f"{_Q} {_DQ} {_DQ} {_DQ} MatMul|Gemm|Conv Relu {_Q} {_DQ}", weight=6)
def quantized_layer(p: Idiom) -> Ref:
    g, op = p.g, p.pick("MatMul|Gemm|Conv")
    x, grid = _entering(p, image(p) if op == "Conv" else p.input((2,), 2, 2) if op == "Gemm" else p.input((2, 3), 1))
    named: dict[str, Any] = {}
    maps = g.dim()
    shape, axis = (x.shape[-1], maps), 1
    if op == "Conv":
        (shape, maps, named), axis = filters(p, x), 0  # type: ignore[assignment]
    elif op == "Gemm" and g.chance():
        shape, axis, named = shape[::-1], 0, {"transB": 1}
    weights, scale = (p.weights(shape, "unit"), None) if g.chance(0.15) else _quantized_weights(p, shape, axis)
    bias: list[Any] = [p.weights((maps,))] if op != "MatMul" and g.chance(0.7) else []
    if bias and scale is not None and scale.size in (1, maps) and g.chance(0.7):
        levels = g.rng().integers(-3000, 3000, maps).astype(INT32)
        bias = [p.add(_DQ, levels, np.asarray(scale * grid.scale), axis=0 if scale.ndim else None)]
    y = p.add(op, x, weights, *bias, **named)
    y = p.add("Relu", y) if p.includes("Relu", 0.15) else y
    return y if g.chance(0.2) else _leaving(p, y, _grid_for(p, y, grid.zero_point.dtype))


@template("DynamicQuantizeLinear MatMulInteger Cast Mul Mul Add", weight=3)
def integer_product(p: Idiom) -> Ref:
    g, x = p.g, p.input((2, 3), least=1)
    if p.includes("DynamicQuantizeLinear", 0.6):
        a, a_scale, a_zero_point = p.add_many("DynamicQuantizeLinear", 3, x)
    else:
        dtype = g.choice((UINT8, INT8))
        a, a_scale, a_zero_point = (g.given(each, "input") for each in (codes(g, dtype, x.shape), *_grid(p, dtype)))
    columns, dtype = g.dim(), g.choice((UINT8, INT8))
    each = (columns,) if g.chance(0.4) else ()
    b = codes(g, dtype, (x.shape[-1], columns)) // dtype.type(2)
    y = p.add("Cast", p.add("MatMulInteger", a, b, a_zero_point, zero_points(g, dtype, each)), to=p.dtype)
    y = p.add("Mul", y, p.add("Mul", a_scale, scales(g, p.dtype, each, 0.01)))
    return p.add("Add", y, p.weights((columns,))) if p.includes("Add") else y


@template(f"{_DQ} MatMul Add", since=21)
def blocked_weights(p: Idiom) -> Ref:
    g = p.g
    block, columns, dtype = g.choice((16, 32)), g.dim(), g.choice((BY_NAME["int4"], BY_NAME["uint4"], INT8, UINT8))
    depth = g.choice((block, 2 * block, block + 3))
    x = p.input((2, 3), least=1, shape=lambda rank: (*p.dims(rank - 1), depth))
    each = (-(-depth // block), columns)
    offset = [zero_points(g, dtype, each)] if g.chance() else []
    weights = p.add(_DQ, codes(g, dtype, (depth, columns)), scales(g, p.dtype, each), *offset, axis=0, block_size=block)
    y = p.add("MatMul", x, weights)
    return p.add("Add", y, p.weights((columns,))) if p.includes("Add", 0.3) else y
