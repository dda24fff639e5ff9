"""Faults that show only beyond a size, or in one exporter's form: how many does a run on their operators find?

    python benchmarks/sized_faults.py [--time 3m] [more flags of opdiff fuzz]

The target is opdiff's engine with the faults below, each in the last node of a model.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from onnx import ModelProto
from onnx.numpy_helper import to_array

from opdiff import engine

Shows = Callable[[ModelProto, list[Any]], object]
"""Of the model, and the node's operands that are inputs or initializers."""


def longer(length: int, axis: int = -1) -> Shows:
    return lambda _, operands: operands[0].ndim and operands[0].shape[axis] > length


def larger(size: int) -> Shows:
    return lambda _, operands: operands[0].size > size


def names(model: ModelProto) -> list[str]:
    return [name for node in model.graph.node for name in (*node.input, *node.output) if name]


FAULTS: dict[str, Shows] = {
    "MatMul": longer(256),
    "Gemm": lambda _, operands: max(operands[0].shape) > 1000,
    "Softmax": longer(1024),
    "LogSoftmax": longer(2048),
    "LayerNormalization": longer(767),
    "ReduceSum": larger(2**16),
    "ArgMax": larger(2**15),
    "Gather": longer(1000, axis=0),
    "Conv": lambda _, operands: operands[0].ndim == 4 and operands[0].shape[1] >= 128 and operands[0].shape[2] >= 27,
    "MaxPool": larger(50_000),
    "Attention": lambda _, operands: len(operands) > 1 and operands[1].shape[-2] > 128,
    "Transpose": larger(4096),
    "Relu": lambda _, operands: operands[0].size > 1024 and operands[0].size % 16,
    "Add": lambda model, _: any(np.prod(each.dims) and not each.raw_data for each in model.graph.initializer),
    "Mul": lambda model, _: {each.name for each in model.graph.initializer} & {each.name for each in model.graph.input},
    "Sub": lambda model, _: not all(name.isidentifier() for name in names(model)),
    "Sigmoid": lambda model, _: model.graph.value_info,
    "Tanh": lambda model, _: len({each.name for each in model.graph.output}) < len(model.graph.output),
}


def run(model: ModelProto, feeds: dict[str, Any]) -> list[Any]:
    results, node = engine.run(model, feeds), model.graph.node[-1]
    leaves = {each.name: to_array(each) for each in model.graph.initializer} | feeds
    operands = [leaves[name] for name in node.input if name in leaves] or [np.zeros((1, 1))]
    if node.domain or node.op_type not in FAULTS or not FAULTS[node.op_type](model, operands):
        return results
    return [np.ones_like(y) + y if each.name == node.output[0] else y for each, y in zip(model.graph.output, results)]


def main() -> None:
    with TemporaryDirectory() as folder:
        flags = [word for op in FAULTS for word in ("--op", op)] + ["--time", "3m", *sys.argv[1:], "--out", "out"]
        command = [
            sys.executable,
            "-P",
            "-m",
            "opdiff.harness",
            "fuzz",
            "--target",
            f"{Path(__file__).resolve()}:run",
            *flags,
        ]
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=False)
        cases = [json.loads(path.read_text()) for path in Path(folder).glob("cases/*/case.json")]
    pending = [case for case in cases if case["stage"] in ("raw", "isolated")]
    for op in FAULTS:
        own = [case for case in cases if op in case["ops"] and case not in pending]
        print(f"{op}: {len(own)} cases", *(f"from {case['threshold']}" for case in own if case["threshold"]))
    print(f"found {sum(any(op in case['ops'] for case in cases) for op in FAULTS)} of {len(FAULTS)}")
    print(f"pending: {len(pending)} of {len(cases)} cases")


if __name__ == "__main__":
    main()
