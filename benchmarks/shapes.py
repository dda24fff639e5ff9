"""Shape inference on two real models: coverage, agreement with onnxruntime, and CPU time beside onnx-shape-inference.

Needs `pip install huggingface_hub onnx-shape-inference`, and downloads 150 MB on its first run.
"""

import gc
import logging
import os
import time
from collections.abc import Callable
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnx_ir
import onnx_shape_inference
import onnxruntime
from huggingface_hub import hf_hub_download

from opdiff.engine import infer_shapes

Binding = dict[str, int]
Feeds = dict[str, np.ndarray]
REPEATS = 3


def text_feeds(batch_size: int, sequence_length: int) -> Feeds:
    ones = np.ones((batch_size, sequence_length), np.int64)
    return {"input_ids": ones, "attention_mask": ones, "token_type_ids": ones}


def speech_feeds(batch_size: int, phonemes: int) -> Feeds:
    return {
        "input": np.random.default_rng(0).integers(1, 100, (batch_size, phonemes)),
        "input_lengths": np.full(batch_size, phonemes),
        "scales": np.array([0.667, 1.0, 0.8], np.float32),
    }


MODELS: list[tuple[str, str, Callable[..., Feeds], list[Binding]]] = [
    (
        "Xenova/all-MiniLM-L6-v2",
        "onnx/model.onnx",
        text_feeds,
        [{"batch_size": 1, "sequence_length": 1}, {"batch_size": 3, "sequence_length": 17}],
    ),
    (
        "rhasspy/piper-voices",
        "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
        speech_feeds,
        [{"batch_size": 1, "phonemes": 3}, {"batch_size": 2, "phonemes": 13}],
    ),
]


def value_names(model: onnx.ModelProto) -> list[str]:
    return [name for node in model.graph.node for name in node.output if name]


def real_values(model: onnx.ModelProto, feeds: Feeds) -> dict[str, np.ndarray]:
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    del exposed.graph.output[:], exposed.graph.value_info[:]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in value_names(model))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exposed.SerializeToString(), options)
    return dict(zip(value_names(model), session.run(None, feeds)))


def evaluated(dim: onnx.TensorShapeProto.Dimension, binding: Binding) -> int | None:
    """None if the dim holds a name that is not bound."""
    try:
        return eval(dim.dim_param, {"min": min, "max": max}, binding) if dim.dim_param else dim.dim_value
    except NameError:
        return None


def wrong_values(types: dict[str, Any], values: dict[str, np.ndarray], binding: Binding) -> set[str]:
    """A fresh name is bound where it first stands alone, so formulas in fresh names are checked too."""
    binding, wrong = dict(binding), set()
    for name, tensor in types.items():
        dims, value = tensor.shape.dim, values[name]
        for dim, length in zip(dims, value.shape):
            if dim.dim_param.isidentifier():
                binding.setdefault(dim.dim_param, length)
        claimed = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type), [evaluated(dim, binding) for dim in dims]
        if claimed != (value.dtype, list(value.shape)):
            wrong.add(name)
    return wrong


def cpu_seconds(infer: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        gc.collect()
        start = time.process_time()
        infer()
        times.append(time.process_time() - start)
    return min(times)


def repeated(model: onnx.ModelProto, count: int) -> onnx.ModelProto:
    """A graph that runs the model's nodes `count` times over, on the same inputs and weights."""
    longer, own = onnx.ModelProto(), set(value_names(model))
    longer.CopyFrom(model)
    for copy in range(1, count):
        for original in model.graph.node:
            node = longer.graph.node.add()
            node.CopyFrom(original)
            for names in (node.input, node.output):
                names[:] = [f"{name}#{copy}" if name in own else name for name in names]
    return longer


def without_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """Marks large tensors as external, so that copying them, a fixed cost, does not flatter the growth."""
    bare = onnx.ModelProto()
    bare.CopyFrom(model)
    for tensor in bare.graph.initializer:
        if len(tensor.raw_data) > 1024:
            onnx.external_data_helper.set_external_data(tensor, "absent.bin")
            tensor.ClearField("raw_data")
    return onnx.load_from_string(bare.SerializeToString())


def report(repository: str, file: str, feeds: Callable[..., Feeds], bindings: list[Binding]) -> None:
    model = onnx.load(hf_hub_download(repository, file))
    graph = infer_shapes(model).graph
    declared = {value.name: value.type.tensor_type for value in (*graph.value_info, *graph.output)}
    names = value_names(model)
    ranked = {name: declared[name] for name in names if name in declared and declared[name].HasField("shape")}
    exact = [
        name for name, tensor in ranked.items() if None not in [evaluated(d, bindings[0]) for d in tensor.shape.dim]
    ]
    wrong = {name for each in bindings for name in wrong_values(ranked, real_values(model, feeds(**each)), each)}
    longest = max(len(dim.dim_param) for tensor in ranked.values() for dim in tensor.shape.dim)
    print(f"{repository} {file}")
    print(f"  {len(names)} values: {len(exact)} in the input dims, {len(ranked) - len(exact)} in fresh names, ", end="")
    print(f"{len(names) - len(ranked)} without a rank; longest formula {longest} characters")
    print(f"  {len(wrong)} disagree with onnxruntime at {' or '.join(map(str, bindings))}")
    ours = cpu_seconds(lambda: infer_shapes(model))
    theirs = cpu_seconds(
        lambda: onnx_ir.to_proto(onnx_shape_inference.infer_symbolic_shapes(onnx_ir.from_proto(model)))
    )
    print(f"  CPU seconds from ModelProto to ModelProto: opdiff {ours:.3f}, onnx-shape-inference {theirs:.3f}")
    short = without_weights(model)
    long = repeated(short, 10)
    once, tenfold = cpu_seconds(lambda: infer_shapes(short)), cpu_seconds(lambda: infer_shapes(long))
    print(f"  without weights {once:.3f}, on ten times the nodes {tenfold:.3f} ({tenfold / once:.1f} times as long)")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for entry in MODELS:
        report(*entry)
