"""One node through the engine, without the ceremony of a model."""

import numpy as np

from opdiff.engine.evaluate import evaluate
from opdiff.engine.inference.infer import infer
from opdiff.engine.ir.dims import symbol
from opdiff.engine.ir.dtypes import FLOAT32
from opdiff.engine.ir.graph import DEFAULT_DIALECT, Graph, Model, Node, TensorType, domain_of
from opdiff.harness.judging.compare import compare
from opdiff.harness.judging.verdicts import Verdict


def f32(values):
    return np.array(values, np.float32)


def _model(op, operands, outputs=1, opset=23, dialect=DEFAULT_DIALECT, domain_opset=1, **attributes):
    names = tuple("" if operand is None else f"x{at}" for at, operand in enumerate(operands))
    results = tuple(f"y{at}" for at in range(outputs))
    inputs = {name: operand for name, operand in zip(names, operands) if isinstance(operand, TensorType)}
    constants = {name: np.asarray(operand) for name, operand in zip(names, operands) if name and name not in inputs}
    graph = Graph((Node(op, names, results, attributes),), inputs, dict.fromkeys(results, TensorType()), constants)
    return Model(graph, {domain_of(op): domain_opset, "": opset}, dialect)


def computed(op, *operands, **settings):
    """The output with its radii, or a list of them if `outputs` is given."""
    model = _model(op, operands, **settings)
    values = evaluate(model, {})
    return [values[name] for name in model.graph.outputs] if "outputs" in settings else values["y0"]


def typed(*dims, dtype=FLOAT32):
    """An operand for `inferred`. A string names a symbolic dim."""
    return TensorType(np.dtype(dtype), tuple(symbol(dim) if isinstance(dim, str) else dim for dim in dims))


def inferred(op, *operands, **settings):
    """The types of the outputs as text, such as "float32[n, 3]"."""
    model = _model(op, operands, **settings)
    types = infer(model).types
    return " ".join(str(types[name]) for name in model.graph.outputs)


def admits(expected, actual):
    return compare(expected, np.asarray(actual).astype(expected.dtype)).verdict == Verdict.PASS
