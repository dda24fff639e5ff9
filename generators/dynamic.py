"""Turns a finished example into one with symbolic dims, run at several bindings."""

from dataclasses import replace

import numpy as np

from ..engine.errors import InvalidModel, UnsupportedModel
from ..engine.example import Example, complete
from ..engine.ir.dims import Dim, symbol
from ..engine.ir.dtypes import Array
from ..engine.ir.graph import TensorType, element_type
from .builder import LARGEST_TENSOR
from .draws import Draws


def with_dynamic_dims(draws: Draws, example: Example) -> Example:
    """Names some of the input lengths, or all, and adds a step for each other binding that the engine finds valid."""
    graph, [feeds] = example.model.graph, example.steps
    tensors = {name: each for name, each in graph.inputs.items() if isinstance(each, TensorType)}
    lengths = sorted({dim for each in tensors.values() for dim in each.shape if isinstance(dim, int)}, reverse=True)
    if not lengths:
        return example
    named = dict(zip(draws.permutation(lengths)[: draws.choice((1, 2, len(lengths)))], "nmkjih"))

    def renamed(declared: TensorType, name: str) -> TensorType:
        # The length of a short integer vector, such as a shape or a list of axes, tends to fix a rank.
        if declared.rank == 1 and feeds[name].dtype.kind == "i" and name != next(iter(tensors)):
            return declared
        dims = (symbol(named[dim]) if isinstance(dim, int) and dim in named else dim for dim in declared.shape)
        return replace(declared, dims=tuple(dims))

    inputs = {**graph.inputs, **{name: renamed(each, name) for name, each in tensors.items()}}
    model = replace(example.model, graph=replace(graph, inputs=inputs))
    result = complete(model, example.steps, example.values)
    for _ in range(draws.integer(0, 2)):
        binding: dict[Dim, int] = {symbol(name): 0 if draws.chance(0.1) else draws.dim() for name in named.values()}
        step = dict(feeds)
        for name in tensors:
            shape = [binding.get(dim, n) for dim, n in zip(element_type(inputs[name]).shape, feeds[name].shape)]
            step[name] = resized(feeds[name], tuple(shape))
        try:
            values = complete(model, [step], largest=LARGEST_TENSOR).values
        except (InvalidModel, UnsupportedModel):
            continue
        longer = complete(model, [*result.steps, step], result.values + values)
        if all(_ranked(longer, name) == _ranked(result, name) for name in graph.outputs):
            result = longer
    return result


def _ranked(example: Example, output: str) -> bool:
    return element_type(example.model.graph.outputs[output]).dims is not None


def resized(array: Array, shape: tuple[int, ...]) -> Array:
    """An array of another shape that repeats the same values, and so keeps whatever made them valid."""
    if array.size == 0:
        array = np.array(["a"], object) if array.dtype == object else np.arange(1, 4).astype(array.dtype)
    return np.resize(array, shape)
