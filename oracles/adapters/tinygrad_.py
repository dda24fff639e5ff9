"""tinygrad's ONNX runner, on the device that its variable DEV names, or else on the CPU."""

import os
import re
import shutil
from collections.abc import Callable
from importlib import metadata
from typing import Any

import onnx

# Its cache on disk would grow by every kernel of a run, and its pool of compilers would outlive a crash.
for _name, _setting in {"DEV": "CPU", "CACHELEVEL": "0", "PARALLEL": "0", "NUM_CPU_THREADS": "1"}.items():
    os.environ.setdefault(_name, _setting)

from tinygrad.nn.onnx import OnnxRunner  # noqa: E402
from tinygrad.tensor import Tensor  # noqa: E402

from .limits import declared_limits, is_numpys, nodes_of, require_passable  # noqa: E402

# Its enumerations list all that it takes.
_DECLARED_LIMITS = (r"is not a valid (OnnxDataType|Domain|AttributeType)",)
PACKAGES = ("tinygrad",)


def version() -> str:
    return metadata.version("tinygrad")


def start() -> None:
    if os.environ["DEV"] == "CPU" and not shutil.which(os.environ.get("CC", "clang")):
        raise FileNotFoundError("it compiles for the CPU with clang, which is not on the PATH")


def load(model: bytes) -> Callable[[dict[str, Any]], list[Any]]:
    proto = onnx.load_from_string(model)
    require_passable(proto, lambda dtype: is_numpys(dtype) and dtype.kind in "biuf")
    # An operator's parameters are the attributes that it knows. Any other bad keyword is a slip of its own.
    names = {each.name for node in nodes_of(proto.graph) for each in node.attribute}
    unknown = [rf"got an unexpected keyword argument '{re.escape(name)}'" for name in names]

    def run(feeds: dict[str, Any]) -> list[Any]:
        with declared_limits(*_DECLARED_LIMITS, *unknown):
            # A runner is meant for one binding: it keeps the dims, axes and shapes that its first inputs gave it.
            results = OnnxRunner(Tensor(model))(feeds)
            outputs = [results[value.name] for value in proto.graph.output]
            # Size gives a Python integer.
            return [each.numpy() if isinstance(each, Tensor) else each for each in outputs]

    return run
