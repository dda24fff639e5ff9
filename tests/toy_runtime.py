"""A runtime of four operators that starts in no time. Tests copy it into a project of their own.

`buggy` has two releases, chosen by TOY_VERSION: 1.0 crashes in Floor, 2.0 ignores Neg, and both refuse Abs.
"""

import os
import time
from pathlib import Path

import numpy as np
from onnx import numpy_helper

__version__ = os.environ.get("TOY_VERSION", "2.0")
MARKUP = (
    "</pre></script><script>document.title='hacked'</script><img src=x.png> ]]> &amp; \x1b[2J\x00"
    " ``` | **bold** [link](x.html)\n```\n# heading"
)
KERNELS = {"Neg": np.negative, "Abs": np.abs, "Floor": np.floor, "Ceil": np.ceil}


def _wait_while_held():
    """A test stops a run in mid-example by making the file `hold`."""
    while Path("hold").exists():
        Path(f"held-{os.getpid()}").touch()
        time.sleep(0.05)


def _run(model, feeds, kernels):
    _wait_while_held()
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer} | feeds
    for node in model.graph.node:
        if node.op_type not in kernels or values[node.input[0]].dtype.type.__module__ != "numpy":
            raise NotImplementedError(node.op_type)
        values[node.output[0]] = kernels[node.op_type](values[node.input[0]])
    return [values[output.name] for output in model.graph.output]


def _refuse(_):
    raise RuntimeError(MARKUP)


def right(model, feeds):
    return _run(model, feeds, KERNELS)


def buggy(model, feeds):
    own = {"Floor": lambda _: os.abort()} if __version__ == "1.0" else {"Neg": np.positive}
    return _run(model, feeds, KERNELS | {"Abs": _refuse} | own)
