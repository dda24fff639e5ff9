"""Runs a graph on torch tensors, node by node, through a table of functions."""

from collections import ChainMap
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np
import torch

from ..engine.ir import dtypes
from ..engine.ir.dtypes import DType
from ..engine.ir.graph import Graph, Model, Node
from ..engine.numerics.tensor import Plain
from ..engine.registry import F, Function, Table, call, opset_of, resolve

LOWERINGS: Table[Function] = Table(f"{__package__}.torch_ops")

_TORCH_NAMES = {"float8_e8m0fnu", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "bfloat16"}
_TO_TORCH: dict[DType, torch.dtype] = {
    dtype: getattr(torch, dtype.name)
    for dtype in dtypes.ALL
    if dtype.kind in "biufc" or dtype.name in _TORCH_NAMES
    if hasattr(torch, dtype.name)
}
_FROM_TORCH = {theirs: ours for ours, theirs in _TO_TORCH.items()}


def lowering(*ops: str, since: int = 1, dialect: str | None = None) -> Callable[[F], F]:
    """Registers the decorated function, which is called like a kernel and may raise NotImplementedError."""

    def register(function: F) -> F:
        for op in ops:
            LOWERINGS.add(op, function, since, dialect)
        return function

    return register


def torch_dtype(dtype: DType | int) -> torch.dtype:
    """From a NumPy dtype or an ONNX element type."""
    dtype = dtypes.from_code(dtype) if isinstance(dtype, int) else dtype
    if dtype not in _TO_TORCH:
        raise NotImplementedError(f"torch has no {dtypes.NAMES[dtype]} tensors")
    return _TO_TORCH[dtype]


def to_torch(plain: Plain, device: str = "cpu") -> Any:
    if plain is None or isinstance(plain, list):
        return plain and [to_torch(item, device) for item in plain]
    if isinstance(plain, dict):
        raise NotImplementedError("torch has no maps")
    array = np.array(plain, order="C")
    dtype = torch_dtype(array.dtype)
    if array.dtype.name in _TORCH_NAMES:
        return torch.from_numpy(array.view(f"i{array.itemsize}")).view(dtype).to(device)
    return torch.from_numpy(array).to(device)


def from_torch(value: Any) -> Plain:
    if value is None or isinstance(value, list):
        return value and [from_torch(item) for item in value]
    tensor, dtype = value.detach().cpu().contiguous(), _FROM_TORCH[value.dtype]
    if dtype.name in _TORCH_NAMES:
        return tensor.view(torch.int8 if dtype.itemsize == 1 else torch.int16).numpy().view(dtype)
    return tensor.numpy()


def ints(operand: torch.Tensor | Sequence[int]) -> list[int]:
    """The integers of an attribute or an input."""
    return operand.reshape(-1).tolist() if isinstance(operand, torch.Tensor) else list(operand)


def function_for(node: Node, model: Model, table: Table[Function]) -> Function:
    function = table.find(node.op, opset_of(node.op, model), model.dialect)
    if function is None:
        raise NotImplementedError(f"no implementation of {node.op}")
    return function


def run_graph(
    graph: Graph, model: Model, scope: Mapping[str, Any], table: Table[Function] = LOWERINGS, device: str = "cpu"
) -> list[Any]:
    """`scope` holds the graph's inputs, and for a subgraph whatever it captures."""
    constants = {name: to_torch(stored, device) for name, stored in graph.initializers.items() if name not in scope}
    values: MutableMapping[str, Any] = ChainMap(constants, dict(scope))

    def subgraph(inner: Graph) -> Callable[..., list[Any]]:
        return lambda *inputs: run_graph(inner, model, {**values, **dict(zip(inner.inputs, inputs))}, table, device)

    for node in graph.nodes:
        function = function_for(node, model, table)
        bodies = {name: subgraph(value) for name, value in node.attributes.items() if isinstance(value, Graph)}
        inputs = [values[name] if name else None for name in node.inputs]
        result = call(function, node, resolve(node, model)[1], inputs, {"device": device, **bodies})
        # A list is a sequence value, so several outputs come as a tuple.
        values.update(zip(node.outputs, result if isinstance(result, tuple) else (result,)))
    return [values[name] for name in graph.outputs]
