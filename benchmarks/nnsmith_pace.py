"""Prints NNSmith's ONNX nodes per CPU-second, from generation to comparison on onnxruntime, for `throughput.py`.

It runs in a Python that has `nnsmith`, in one process and so without crash isolation, which favours NNSmith.
"""

import os
import time
from contextlib import suppress
from functools import partial

os.environ.update(ORT_DISABLE_TELEMETRY="1", OMP_NUM_THREADS="1")

import onnx
import torch
from nnsmith.backends.factory import BackendFactory
from nnsmith.graph_gen import model_gen
from nnsmith.materialize import Model, TestCase
from nnsmith.narrow_spec import auto_opset

WARM_UP, MODELS = 10, 200


def main() -> None:
    # NNSmith predates the exporter that torch now takes by default, and calls a function that onnx has dropped.
    onnx._serialize = lambda model: model.SerializeToString()
    torch.onnx.export = partial(torch.onnx.export, dynamo=False)
    factory = BackendFactory.init("onnxruntime", target="cpu", optmax=False)
    model_type = Model.init("onnx", backend_target="cpu")
    opset = auto_opset(model_type, factory)
    nodes, start = 0, 0.0
    for seed in range(WARM_UP + MODELS):
        if seed == WARM_UP:
            nodes, start = 0, time.process_time()
        with suppress(Exception):
            model = model_type.from_gir(model_gen(opset=opset, seed=seed, max_nodes=5).make_concrete())
            model.refine_weights()
            factory.verify_testcase(TestCase(model, model.make_oracle()))
            nodes += len(model.native_model.graph.node)
    print(nodes / (time.process_time() - start))


if __name__ == "__main__":
    main()
