"""MatMul, Gemm and their fused and grouped forms."""

from typing import Any

import numpy as np

from ..errors import UnsupportedModel, require
from ..facts import note
from ..inference.rules import agree, broadcast_shapes, check_broadcasts_to, check_rank, check_shape
from ..ir.dims import Shape
from ..ir.dtypes import (
    BFLOAT16,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    UINT32,
    UINT64,
    accumulator,
    limits,
    precision,
)
from ..ir.graph import Node, TensorType
from ..ir.signatures import declare
from ..numerics import bounds, hazards
from ..numerics.tensor import Tensor
from ..registry import call, lookup, operator
from .slicing import checked_indices

FLOAT_TYPES = (FLOAT32, FLOAT16, FLOAT64, BFLOAT16)
ACTIVATIONS = {
    "Relu": (),
    "Tanh": (),
    "Sigmoid": (),
    "Softplus": (),
    "Softsign": (),
    "LeakyRelu": ("alpha",),
    "Elu": ("alpha",),
    "ThresholdedRelu": ("alpha",),
    "HardSigmoid": ("alpha", "beta"),
    "Selu": ("alpha", "gamma"),
}
"""What onnxruntime's FusedGemm may apply, with the parameters that each needs."""
ACTIVATION_OPSET = 22


def product_shape(a: Shape, b: Shape) -> Shape:
    """The shape of a matrix product, by NumPy's rules."""
    require(a and b, f"a matrix product needs ranks of 1 or more, but they are {len(a)} and {len(b)}")
    agree(a[-1], b[-min(len(b), 2)], f"the contracted dims of {list(a)} and {list(b)}")
    return (*broadcast_shapes(a[:-2], b[:-2]), *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


operator("MatMul", lambda a, b: product_shape(a.shape, b.shape))(bounds.foldable(bounds.matmul))


def _scaled(x: Tensor, factor: float) -> Tensor:
    if factor == 1:
        return x
    if x.is_float:
        return bounds.mul(x, factor)
    low, high = limits(x.dtype)
    # The specification does not say where an integer result is rounded.
    whole = float(factor).is_integer() and low <= factor <= high
    return bounds.mul(x, int(factor)) if whole else x.opened(True)


def scaled_product(a: Tensor, b: Tensor, alpha: float) -> Tensor:
    """alpha * a @ b, wherever the factor is applied."""
    after = _scaled(bounds.matmul(a, b), alpha)
    if alpha == 1 or not a.is_float:
        return after
    before = bounds.matmul(bounds.mul(a, alpha), b)
    # BLAS does not read the operands when alpha is 0.
    skipped = (alpha == 0) & np.isnan(after.value)
    # The factor may go into b as well, where an overflow spoils its whole column.
    overflows = bounds.finite_magnitude(b) * abs(alpha) > precision(b.dtype).largest
    spoiled = overflows.any() and np.matmul(np.ones(a.shape), overflows) > 0
    return Tensor(after.value, a.dtype, np.maximum(after.radii, before.radii)).opened(skipped | spoiled)


def biased(product: Tensor, bias: Tensor | None, terms: int) -> Tensor:
    """A sum of `terms` products plus a bias, which may be what the accumulator starts from."""
    if bias is None:
        return product
    if bias.is_float:
        drift = np.nan_to_num(np.abs(bias.value), posinf=0.0) * (terms * precision(accumulator(bias.dtype)).eps / 2)
        bias = Tensor(bias.value, bias.dtype, bias.radii + drift)
    return bounds.add(product, bias)


def _axis_order(rank: int, transposed: int, batch_transposed: int = 0) -> list[int]:
    order = [*range(1, rank - 1), 0, rank - 1] if batch_transposed else list(range(rank))
    return [*order[:-2], *reversed(order[-2:])] if transposed else order


def _ordered_shape(x: TensorType, transposed: int, batch_transposed: int = 0) -> Shape:
    return tuple(x.shape[axis] for axis in _axis_order(x.rank, transposed, batch_transposed))


def _ordered(x: Tensor, transposed: int, batch_transposed: int = 0) -> Tensor:
    return x.transpose(*_axis_order(x.rank, transposed, batch_transposed))


def gemm_shape(
    a: TensorType, b: TensorType, c: TensorType | None = None, *, transA: int, transB: int, version: int
) -> Shape:
    if version < 29:
        check_rank(a, [2], "A")
    check_rank(b, [2], "B")
    shape = product_shape(_ordered_shape(a, transA), _ordered_shape(b, transB))
    if c is not None and c.dims is not None:
        check_broadcasts_to(c.shape, shape, "C")
    return shape


def gemm(
    a: Tensor, b: Tensor, c: Tensor | None = None, *, alpha: float, beta: float, transA: int, transB: int, version: int
) -> Tensor:
    a = _ordered(a, transA)
    product = scaled_product(a, _ordered(b, transB), alpha)
    if c is None:
        return product
    if beta == 0:
        # Only opset 29 says whether 0 times an infinite C counts.
        return product.opened(version < 29 and c.is_float and ~np.isfinite(c.value + c.radii))
    return biased(product, _scaled(c, beta), a.shape[-1])


operator("Gemm", gemm_shape, since=7)(bounds.foldable(gemm))

_FLAGS = dict.fromkeys(("transA", "transB", "transBatchA", "transBatchB"), 0)
declare("com.microsoft::FusedMatMul", "A:T B:T", "Y:T", {"T": FLOAT_TYPES}, {"alpha": 1.0, **_FLAGS})


def fused_matmul_shape(
    a: TensorType, b: TensorType, *, transA: int, transB: int, transBatchA: int, transBatchB: int
) -> Shape:
    if transBatchA or transBatchB:
        require(a.rank == b.rank >= 3, f"transBatch needs equal ranks of 3 or more, but they are {a.rank} and {b.rank}")
    return product_shape(_ordered_shape(a, transA, transBatchA), _ordered_shape(b, transB, transBatchB))


@operator("com.microsoft::FusedMatMul", fused_matmul_shape)
def fused_matmul(
    a: Tensor, b: Tensor, *, alpha: float, transA: int, transB: int, transBatchA: int, transBatchB: int
) -> Tensor:
    return scaled_product(_ordered(a, transA, transBatchA), _ordered(b, transB, transBatchB), alpha)


declare(
    "com.microsoft::SparseToDenseMatMul",
    "A:T B:T",
    "Y:T",
    {"T": (FLOAT32, FLOAT64, INT32, INT64, UINT32, UINT64)},
    {"alpha": 1.0, "transA": 0, "transB": 0},
)


def sparse_matmul_shape(a: TensorType, b: TensorType, *, transA: int, transB: int) -> Shape:
    check_rank(a, [2], "A")
    return product_shape(_ordered_shape(a, transA), _ordered_shape(b, transB))


@operator("com.microsoft::SparseToDenseMatMul", sparse_matmul_shape)
def sparse_matmul(a: Tensor, b: Tensor, *, alpha: float, transA: int, transB: int) -> Tensor:
    product = scaled_product(_ordered(a, transA), _ordered(b, transB), alpha)
    # A zero that is not stored may never meet an infinity of B.
    return product.opened(np.isnan(product.value))


declare("com.microsoft::FusedMatMulBias", "A:T B:T bias:T", "Y:T", {"T": FLOAT_TYPES})
declare("com.microsoft::FusedGemm", "A:T B:T bias:T", "Y:T", {"T": FLOAT_TYPES}, dialect="nxrt")


def matmul_bias_shape(a: TensorType, b: TensorType, bias: TensorType) -> Shape:
    shape = product_shape(a.shape, b.shape)
    if bias.dims is not None:
        check_broadcasts_to(bias.shape, shape, "the bias")
    return shape


@operator("com.microsoft::FusedMatMulBias", matmul_bias_shape)
def matmul_bias(a: Tensor, b: Tensor, bias: Tensor) -> Tensor:
    return biased(bounds.matmul(a, b), bias, a.shape[-1])


@operator("com.microsoft::FusedGemm", matmul_bias_shape, dialect="nxrt")
def matmul_bias_relu(a: Tensor, b: Tensor, bias: Tensor) -> Tensor:
    return bounds.maximum(matmul_bias(a, b, bias), 0.0)


declare(
    "com.microsoft::FusedGemm",
    "A:T B:T C:T?",
    "Y:T",
    {"T": FLOAT_TYPES[:3]},
    {"alpha": 1.0, "beta": 1.0, "transA": 0, "transB": 0, "activation": str}
    | dict.fromkeys(("activation_alpha", "activation_beta", "activation_gamma"), float),
    dialect="onnxruntime",
)


def activation_node(attributes: dict[str, Any]) -> Node:
    """The standard node that a FusedGemm's activation stands for."""
    name = attributes["activation"]
    require(name is not None, "the activation is missing")
    if name not in ACTIVATIONS:
        raise UnsupportedModel(f"the engine lacks the fused activation {name}")
    parameters = {parameter: attributes[f"activation_{parameter}"] for parameter in ACTIVATIONS[name]}
    require(None not in parameters.values(), f"the activation {name} needs its {' and '.join(parameters)}")
    return Node(name, ("x",), ("y",), parameters)


@operator("com.microsoft::FusedGemm", gemm_shape, dialect="onnxruntime")
def fused_gemm(a: Tensor, b: Tensor, c: Tensor | None = None, **attributes: Any) -> Tensor:
    node = activation_node(attributes)
    activation, declared = lookup(node.op, ACTIVATION_OPSET)
    linear = gemm(a, b, c, version=1, **{name: attributes[name] for name in ("alpha", "beta", "transA", "transB")})
    return call(activation.kernel, node, declared, [linear])


def grouped_shape(
    x: TensorType, weights: TensorType, groups: TensorType, bias: TensorType | None = None, *, transB: int
) -> Shape:
    check_rank(x, [2], "the input")
    check_rank(weights, [3], "weights")
    check_rank(groups, [2], "group_indices")
    count, rows, columns = product_shape(x.shape, _ordered_shape(weights, transB))
    check_shape(bias, (count, columns), "the bias")
    return agree(rows, groups.shape[0], "the rows of the input and of group_indices"), groups.shape[1], columns


@operator("GroupedMatMul", grouped_shape)
def grouped_matmul(x: Tensor, weights: Tensor, groups: Tensor, bias: Tensor | None = None, *, transB: int) -> Tensor:
    chosen = checked_indices(groups, weights.shape[0], negative=False)
    by_group = bounds.matmul(x, _ordered(weights, transB))
    return biased(by_group[chosen, np.arange(x.shape[0])[:, None]], bias and bias[chosen], x.shape[1])


note("MatMul", kin="matrix product")
note("MatMul Gemm", is_product=True, hazard=hazards.float_product)
note("com.microsoft::FusedMatMulBias", only_in="nxrt")
note("com.microsoft::SparseToDenseMatMul", takes_sparse=True)
