"""Computes a large node in blocks of rows. A kernel makes dozens of scratch arrays, which then stay in the cache."""

from collections.abc import Iterator, Mapping

import numpy as np

from ..evaluate import evaluate_node
from ..inference.infer import infer_node
from ..ir.graph import Model, Node, TensorType
from ..limits import check_size
from ..numerics.tensor import Tensor, Value
from ..registry import resolve

_BLOCK, _BLOCK_OF_PRODUCTS = 2**15, 2**18
_ELEMENTWISE = {"Add", "Sub", "Mul", "Div", "Pow", "Sqrt", "Exp", "Erf", "Tanh", "Sigmoid", "Relu", "LeakyRelu", "Gelu"}
_ALONG_AN_AXIS = {"Softmax", "LogSoftmax", "LayerNormalization"}
_Index = tuple[slice, ...]


def evaluate_in_blocks(node: Node, model: Model, scope: Mapping[str, Value]) -> list[Value]:
    """Returns what `evaluate_node` does for exact operands, with the radii that judge this node's own result."""
    operands = {name: x for name in node.reads if isinstance(x := scope[name], Tensor) and x.is_float}
    is_product = node.op == "MatMul" and all(x.rank > 1 for x in operands.values()) and len(operands) == 2
    is_rowwise = is_product or node.op in _ELEMENTWISE or (node.op in _ALONG_AN_AXIS and len(node.outputs) == 1)
    if not is_rowwise or set(operands) != set(node.reads) or max(x.size for x in operands.values()) <= 2 * _BLOCK:
        return evaluate_node(node, model, scope)
    types = {name: TensorType(x.dtype, x.shape) for name, x in operands.items()}
    [result, *_], _ = infer_node(node, model, [types.get(name) for name in node.inputs], types)
    assert isinstance(result, TensorType) and result.dtype is not None
    shape = tuple(int(str(dim)) for dim in result.shape)
    check_size(f"the tensor {node.outputs[0]!r} from {node.op}", int(np.prod(shape, dtype=float)))
    axes = len(shape) - (node.op not in _ELEMENTWISE)
    if node.op in _ALONG_AN_AXIS:
        axes = node.attributes.get("axis", resolve(node, model)[1].defaults["axis"]) % len(shape)
    # Each block of a product reads all of its second factor.
    size = max(_BLOCK_OF_PRODUCTS, int(np.prod(operands[node.inputs[1]].shape[-2:]))) if is_product else _BLOCK
    value, radius = np.empty(shape), None
    for index in _blocks(shape, axes, size):
        parts = {
            name: _part(x, index, len(shape), is_product and name == node.inputs[1]) for name, x in operands.items()
        }
        [block] = evaluate_node(node, model, parts)
        if not isinstance(block, Tensor) or block.answers:
            return evaluate_node(node, model, scope)
        value[index] = block.value
        if block.final_radius is not None:
            radius = np.zeros(shape) if radius is None else radius
            radius[index] = block.final_radius
    return [Tensor(value, result.dtype, radius)]


def _blocks(shape: tuple[int, ...], axes: int, size: int) -> Iterator[_Index]:
    """Cuts a shape along its first `axes` axes, into blocks of about `size` elements."""
    row = int(np.prod(shape[1:]))
    if not axes or shape[0] * row <= size:
        yield ()
        return
    step = max(size // row, 1)
    for start in range(0, shape[0], step):
        for rest in _blocks(shape[1:], axes - 1, size):
            yield slice(start, start + step), *rest


def _part(x: Tensor, index: _Index, rank: int, is_second_factor: bool) -> Tensor:
    own = index[rank - x.rank : rank - 2 if is_second_factor else rank]
    kept = tuple(each if length > 1 else slice(None) for each, length in zip(own, x.shape))
    return Tensor(x.value[kept], x.dtype, given=x.given)
