"""How sharply each operator's float results are judged, by dtype.

`open` is the share of elements that may hold anything. `caught` is the least relative error that shows when every
element has it, as the median over the examples. Small examples come from the generators; large ones have normal data.

    python benchmarks/sharpness.py [--examples N] [--seed N] [OP...]
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from opdiff.engine.evaluate import evaluate
from opdiff.engine.example import Example
from opdiff.engine.ir.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, NAMES, DType
from opdiff.engine.ir.graph import Graph, Model, Node, TensorType
from opdiff.engine.numerics.tensor import Tensor, Value
from opdiff.generators.nodes import GENERATORS
from opdiff.generators.scope import Scope
from opdiff.generators.seeded import Recipe, generate

OPSET = 28
DTYPES = (FLOAT32, FLOAT16, BFLOAT16, FLOAT64)
LARGE: dict[str, tuple[list[tuple[int, ...]], dict[str, Any]]] = {
    "MatMul": ([(8, 4096), (4096, 64)], {}),
    "Gemm": ([(8, 4096), (64, 4096), (64,)], {"transB": 1}),
    "Einsum": ([(8, 4096), (4096, 64)], {"equation": "ik,kj"}),
    "Conv": ([(1, 128, 28, 28), (16, 128, 3, 3), (16,)], {"pads": (1, 1, 1, 1)}),
    "ConvTranspose": ([(1, 128, 14, 14), (128, 16, 4, 4)], {"strides": (2, 2)}),
    "GlobalAveragePool": ([(1, 128, 28, 28)], {}),
    "ReduceSum": ([(2**16 + 1,)], {}),
    "ReduceMean": ([(2**16 + 1,)], {}),
    "ReduceL2": ([(2**16 + 1,)], {}),
    "ReduceLogSumExp": ([(2**16 + 1,)], {}),
    "Softmax": ([(4, 4097)], {}),
    "LogSoftmax": ([(4, 4097)], {}),
    "LayerNormalization": ([(4, 4096), (4096,)], {}),
    "RMSNormalization": ([(4, 4096), (4096,)], {}),
    "InstanceNormalization": ([(1, 8, 64, 64), (8,), (8,)], {}),
    "DFT": ([(1, 4096, 1)], {}),
    "Attention": ([(1, 2, 8, 64), (1, 2, 2049, 64), (1, 2, 2049, 64)], {}),
}
"""The operands' shapes and the attributes, at the sizes of real models."""


@dataclass
class Tally:
    elements: int = 0
    open: int = 0
    caught: list[float] = field(default_factory=list)

    def add(self, y: Tensor) -> None:
        radius = np.zeros(y.shape) if y.final_radius is None else y.final_radius
        judged = radius < np.inf
        self.elements += y.size
        self.open += y.size - y.judged
        telling = judged & np.isfinite(y.value) & (y.value != 0)
        if telling.any():
            with np.errstate(over="ignore"):
                self.caught.append(float((radius[telling] / np.abs(y.value[telling])).min()))

    def __str__(self) -> str:
        return f"{self.open / self.elements:6.1%}  {np.median(self.caught or [np.inf]):8.1e}"


def small(op: str, seed: int, count: int) -> Iterator[Value]:
    for example in generate([Recipe("node", op, seed, number) for number in range(count)], Scope()):
        if isinstance(example, Example):
            nodes = (node for node in example.model.graph.nodes if node.op == op)
            yield from (example.values[0][node.outputs[0]] for node in nodes if node.outputs[0])


def large(op: str, seed: int, dtype: DType) -> Value:
    (shapes, attributes), rng = LARGE[op], np.random.default_rng(seed)
    operands = {f"x{at}": rng.standard_normal(shape).astype(dtype) for at, shape in enumerate(shapes)}
    graph = Graph((Node(op, tuple(operands), ("y",), attributes),), {}, {"y": TensorType()}, operands)
    return evaluate(Model(graph, {"": OPSET}), {})["y"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ops", nargs="*", help="only these operators")
    parser.add_argument("--examples", type=int, default=200, help="small ones for each operator")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(f"{'operator':50} {'dtype':9} {'size':6} {'open':>6}  {'caught':>8}")
    for op in arguments.ops or GENERATORS.ops():
        results = [("small", y) for y in small(op, arguments.seed, arguments.examples)]
        results += [("large", large(op, arguments.seed, dtype)) for dtype in DTYPES if op in LARGE]
        tallies: defaultdict[tuple[str, str], Tally] = defaultdict(Tally)
        for size, y in results:
            if isinstance(y, Tensor) and y.dtype in DTYPES and y.size:
                tallies[NAMES[y.dtype], size].add(y)
        for (dtype, size), tally in sorted(tallies.items()):
            print(f"{op:50} {dtype:9} {size:6} {tally}", flush=True)


if __name__ == "__main__":
    main()
