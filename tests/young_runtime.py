"""A runtime of a few operators, in several states of repair. Tests copy it into a project of their own."""

import ctypes
import time

import numpy as np
from onnx import numpy_helper

KERNELS = {"Neg": np.negative, "Abs": np.abs, "Floor": np.floor, "Ceil": np.ceil, "Identity": np.copy}


def runtime(**changed):
    def run(model, feeds):
        values = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer} | feeds
        for node in model.graph.node:
            operands = [values[name] for name in node.input if name]
            if node.op_type not in KERNELS | changed or getattr(operands[0], "dtype", "") not in ("f4", "f8", "i4"):
                raise NotImplementedError(node.op_type)
            values[node.output[0]] = (KERNELS | changed)[node.op_type](*operands)
        return [values[output.name] for output in model.graph.output]

    return run


def refuse(x):
    raise ValueError(f"no room for {x.shape}")  # The line that raises.


def slightly_off(x):
    return np.floor(x) * x.dtype.type(1.001)


def segfault(_):
    return ctypes.string_at(8)  # The line that crashes.


def hang(_):
    time.sleep(1000)  # The line that hangs.


def wrong_from_rank_3(x):
    return x if x.ndim >= 3 else -x


def strict(model, feeds):
    """It knows nothing of NotImplementedError, and fails on whatever it does not claim."""
    assert 13 <= model.opset_import[0].version <= 17 and all(each.dtype == "f4" for each in feeds.values())
    assert {node.op_type for node in model.graph.node} <= {"Neg", "Abs", "Floor"}
    return runtime(Floor=np.ceil)(model, feeds)


right = runtime()
three_faults = runtime(Floor=slightly_off, Neg=np.positive, Abs=refuse, Ceil=refuse)
crashing = runtime(Neg=segfault, Abs=segfault, Ceil=hang)
old = runtime(Neg=np.positive, Abs=refuse)
regressed = runtime(Neg=np.positive, Abs=refuse, Ceil=np.floor)
worse = runtime(Neg=refuse, Abs=refuse)
unfixed = runtime(Neg=np.positive)
half_fixed = runtime(Neg=wrong_from_rank_3)


def keep(model):
    return model


def drop_neg(model):
    for node in model.graph.node:
        node.op_type = node.op_type.replace("Neg", "Identity")
    return model


def choke(model):
    return refuse(np.ones(1))
