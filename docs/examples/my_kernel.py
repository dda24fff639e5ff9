"""A Triton kernel of one's own as an opdiff target: opdiff fuzz --target my_kernel:run --op Relu --family node"""

from opdiff.engine.triton.mode import DEVICE  # isort: skip

import torch
import triton
import triton.language as tl
from onnx import numpy_helper


@triton.jit
def relu(out, x, count, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + index, tl.maximum(tl.load(x + index, index < count), 0.0), index < count)


def run(model, feeds):
    if [node.op_type for node in model.graph.node] != ["Relu"] or len(model.graph.output) != 1:
        raise NotImplementedError("only a single Relu")
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer} | feeds
    array = values[model.graph.node[0].input[0]]
    if array.dtype != "float32":
        raise NotImplementedError("only float32")
    x = torch.tensor(array, device=DEVICE).contiguous()
    out = torch.empty_like(x)
    relu[(triton.cdiv(x.numel(), 64),)](out, x, x.numel(), BLOCK=64)
    return [out.cpu().numpy()]
