"""opdiff's engine with bugs planted in it. The file `bugs` in the working folder names those that are on."""

import os
import signal
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx.numpy_helper import to_array

F16, F32, F64, I32, I64 = map(np.dtype, ("float16", "float32", "float64", "int32", "int64"))
OPS = ("Neg", "Add", "MatMul", "TopK")


def slight(y):
    return y * y.dtype.type(1.001)


def gross(y):
    return y * 3 + 1


def nan(y):
    return np.full_like(y, np.nan)


def reshaped(y):
    return y[None]


def retyped(y):
    return y.astype(F64)


def raises(text):
    def effect(_):
        raise RuntimeError(text)

    return effect


class Fatal(NamedTuple):
    end: object
    number: int


def dies(number):
    return Fatal(os.kill, number)


LONG_ERROR = "the kernel could not plan a layout for this node on the device"


def bug(op, effect, when=lambda x: True, dtype=F32, output=0):
    return op, effect, lambda x: x.dtype == dtype and when(x), output


BUGS = {
    "neg-slight": bug("Neg", slight),
    "neg-gross": bug("Neg", gross),
    "neg-gross-on-small-elements": bug("Neg", lambda y: np.where(abs(y) < abs(y).max(initial=0) / 500, -y, y)),
    "neg-nan": bug("Neg", nan),
    "neg-nan-on-matrices": bug("Neg", nan, lambda x: x.ndim == 2),
    "neg-shape": bug("Neg", reshaped),
    "neg-dtype": bug("Neg", retyped),
    "neg-aborts": bug("Neg", dies(signal.SIGABRT)),
    "neg-segfaults-on-matrices": bug("Neg", dies(signal.SIGSEGV), lambda x: x.ndim == 2),
    "neg-exits-on-matrices": bug("Neg", Fatal(lambda _, status: os._exit(status), 3), lambda x: x.ndim == 2),
    "neg-refuses": bug("Neg", raises(LONG_ERROR)),
    "neg-refuses-float16": bug("Neg", raises(LONG_ERROR), dtype=F16),
    "neg-refuses-matrices-otherwise": bug("Neg", raises("no rows"), lambda x: x.ndim == 2),
    "neg-gross-on-float16": bug("Neg", gross, dtype=F16),
    "neg-gross-on-int64": bug("Neg", gross, dtype=I64),
    "neg-slight-on-float64": bug("Neg", slight, dtype=F64),
    "neg-gross-on-two": bug("Neg", gross, lambda x: x.size == 2),
    "neg-gross-below-4": bug("Neg", gross, lambda x: x.size < 4),
    "neg-gross-from-4": bug("Neg", gross, lambda x: x.size >= 4),
    "neg-gross-from-64": bug("Neg", gross, lambda x: x.size >= 64),
    "neg-gross-on-long-rows": bug("Neg", gross, lambda x: x.ndim and x.shape[-1] >= 16),
    "neg-gross-on-vectors": bug("Neg", gross, lambda x: x.ndim == 1),
    "neg-gross-from-rank-3": bug("Neg", gross, lambda x: x.ndim >= 3),
    "add-slight": bug("Add", slight),
    "add-gross-from-16": bug("Add", gross, lambda x: x.size >= 16),
    "add-gross-on-int32": bug("Add", gross, dtype=I32),
    "add-segfaults-on-matrices": bug("Add", dies(signal.SIGSEGV), lambda x: x.ndim == 2),
    "matmul-slight": bug("MatMul", slight),
    "matmul-gross-on-long-rows": bug("MatMul", gross, lambda x: x.shape[-1] >= 4),
    "matmul-slight-on-float64": bug("MatMul", slight, dtype=F64),
    "topk-values": bug("TopK", gross),
    "topk-values-slight": bug("TopK", slight),
    "topk-indices": bug("TopK", gross, output=1),
    "topk-indices-shape": bug("TopK", reshaped, output=1),
    "topk-values-shape": bug("TopK", reshaped),
}


def run(model, feeds):
    node, *others = model.graph.node
    if others or node.op_type not in OPS:
        raise NotImplementedError
    x = ({each.name: to_array(each) for each in model.graph.initializer} | feeds)[node.input[0]]
    bugs = map(BUGS.get, Path("bugs").read_text().split())
    effects = [(effect, node.output[place]) for op, effect, applies, place in bugs if op == node.op_type and applies(x)]
    for effect, _ in effects:
        if isinstance(effect, Fatal):
            effect.end(os.getpid(), effect.number)
    # Imported only now, since each crash is followed by a new process.
    from opdiff import engine

    results = dict(zip((each.name for each in model.graph.output), engine.run(model, feeds)))
    for effect, name in effects:
        with np.errstate(all="ignore"):
            results.update({name: np.asarray(effect(results[name]))} if name in results else {})
    return list(results.values())
