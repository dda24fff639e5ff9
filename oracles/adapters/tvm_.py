"""Apache TVM: the Relax importer, compiled with LLVM for this CPU."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

from .limits import declared_limits, fed_inputs, refuse_overrides, require_passable

# Besides OpNotImplemented, which is a NotImplementedError.
_DECLARED_LIMITS = (r"must be a constant",)
PACKAGES = ("tvm",)


def version() -> str:
    return tvm.__version__


def max_opset() -> int:
    return onnx.defs.onnx_opset_version()


def _from_tvm(result: Any, declared: onnx.TypeProto) -> Any:
    if declared.HasField("sequence_type"):
        return [item.numpy() for item in result]
    if hasattr(result, "numpy"):
        return result.numpy()
    # Relax keeps a shape, and a length taken from one, as integers rather than as a tensor.
    return np.array(result if np.isscalar(result) else list(result), None if np.isscalar(result) else np.int64)


def _read(model: bytes) -> Any:
    proto = onnx.load_from_string(model)
    inputs, outputs = fed_inputs(proto), list(proto.graph.output)
    require_passable(proto, lambda dtype: dtype.kind in "biuf" or dtype.name == "bfloat16", containers=True)
    if not all(value.type.HasField("tensor_type") for value in inputs):
        raise NotImplementedError("the importer takes only tensors as inputs")
    if any(value.type.HasField("optional_type") for value in outputs):
        raise NotImplementedError("Relax has no optional to return")
    return relax.transform.DecomposeOpsForInference()(from_onnx(proto))


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    proto = onnx.load_from_string(model)
    inputs, outputs = fed_inputs(proto), list(proto.graph.output)
    with declared_limits(*_DECLARED_LIMITS):
        machine = relax.VirtualMachine(tvm.compile(_read(model), target="llvm"), tvm.cpu())

    def run(feeds: dict[str, Any]) -> list[Any]:
        refuse_overrides(proto, feeds)
        with declared_limits(*_DECLARED_LIMITS):
            result = machine["main"](*(tvm.runtime.tensor(feeds[value.name]) for value in inputs))
        results = [result] if len(outputs) == 1 else list(result)
        if len(results) != len(outputs):
            raise ValueError(f"{len(results)} results for {len(outputs)} outputs")
        return [_from_tvm(each, value.type) for each, value in zip(results, outputs)]

    return run
