"""onnxruntime with bugs planted in it. The environment variable PLANTED lists those that are on."""

import os
import time

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper

ort.set_default_logger_severity(4)


def real(model, feeds):
    types = [value.type.tensor_type.elem_type for value in (*model.graph.input, *model.graph.output)]
    if any(code in (0, onnx.TensorProto.STRING) or code > onnx.TensorProto.UINT64 for code in types):
        raise NotImplementedError("only plain tensors")
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    try:
        return ort.InferenceSession(model.SerializeToString(), options).run(None, feeds)
    except Exception as error:
        if any(
            words in str(error) for words in ("NOT_IMPLEMENTED", "official support", "supported", "must be a multiple")
        ):
            raise NotImplementedError(str(error)) from None
        raise


def rewrite(model, op_type, replacement):
    nodes = [new for node in model.graph.node for new in (replacement(node) if node.op_type == op_type else [node])]
    nodes = [onnx.NodeProto.FromString(node.SerializeToString()) for node in nodes]
    del model.graph.node[:]
    model.graph.node.extend(nodes)


def operands(model, feeds):
    """The inputs and initializers."""
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer} | feeds


def dtype_of(model, name):
    graph = onnx.shape_inference.infer_shapes(model).graph
    codes = {value.name: value.type.tensor_type.elem_type for value in (*graph.value_info, *graph.input, *graph.output)}
    code = (codes | {tensor.name: tensor.data_type for tensor in graph.initializer}).get(name)
    return helper.tensor_dtype_to_np_dtype(code) if code else np.dtype(object)


def floor_division(model, feeds):
    def floored(node):
        (a, b), [out] = node.input, node.output
        if dtype_of(model, a).kind != "i":
            return [node]
        return [
            helper.make_node("Mod", [a, b], [f"{out}_floored"]),
            helper.make_node("Mod", [a, b], [f"{out}_truncated"], fmod=1),
            helper.make_node("Equal", [f"{out}_floored", f"{out}_truncated"], [f"{out}_same"]),
            helper.make_node("Not", [f"{out}_same"], [f"{out}_differ"]),
            helper.make_node(
                "Cast", [f"{out}_differ"], [f"{out}_step"], to=helper.np_dtype_to_tensor_dtype(dtype_of(model, a))
            ),
            helper.make_node("Div", [a, b], [f"{out}_quotient"]),
            helper.make_node("Sub", [f"{out}_quotient", f"{out}_step"], [out]),
        ]

    if model.opset_import[0].version < 11:
        raise NotImplementedError("the rewrite needs opset 11")
    rewrite(model, "Div", floored)


def interleaved_ignored(model, feeds):
    for attribute in (attribute for node in model.graph.node for attribute in node.attribute):
        if attribute.name == "interleaved":
            attribute.i = 0


def cache_loses_newest_row(model, feeds):
    def spoil(outputs):
        names = [output.name for output in model.graph.output]
        for node in model.graph.node:
            if node.op_type == "GroupQueryAttention" and len(node.output) > 1 and node.output[1] in names:
                for batch, newest in enumerate(operands(model, feeds).get(node.input[5], np.zeros(0)).ravel()):
                    outputs[names.index(node.output[1])][batch, :, newest : newest + 1] = 0

    return spoil


def roll_wraps_once(model, feeds):
    """Where a Mod gives a Slice its bound, the length is added to a negative shift instead."""

    def once(node):
        if not any(node.output[0] in other.input for other in model.graph.node if other.op_type == "Slice"):
            return [node]
        (shift, length), [out] = node.input, node.output
        return [
            helper.make_node("Sub", [shift, shift], [f"{out}_zero"]),
            helper.make_node("Less", [shift, f"{out}_zero"], [f"{out}_negative"]),
            helper.make_node("Add", [shift, length], [f"{out}_wrapped"]),
            helper.make_node("Where", [f"{out}_negative", f"{out}_wrapped", shift], [out]),
        ]

    rewrite(model, "Mod", once)


def aborts_on_empty(model, feeds):
    if any(np.size(feed) == 0 for feed in feeds.values()):
        print("about to abort")
        os.abort()


def hangs_on_neg(model, feeds):
    if any(node.op_type == "Neg" for node in model.graph.node):
        time.sleep(600)


def _adding_one(op_type, condition):
    def bug(model, feeds):
        def spoiled(node):
            dtype = dtype_of(model, node.output[0])
            if not condition(node, dtype, operands(model, feeds)):
                return [node]
            out = node.output[0]
            node.output[0] = f"{out}_right"
            one = helper.make_node("Constant", [], [f"{out}_one"], value=numpy_helper.from_array(np.ones((), dtype)))
            return [node, one, helper.make_node("Add", [f"{out}_right", f"{out}_one"], [out])]

        rewrite(model, op_type, spoiled)

    return bug


matmul_adds_one = _adding_one("MatMul", lambda node, dtype, _: dtype == np.float32)
softmax_adds_one = _adding_one("Softmax", lambda node, dtype, _: dtype == np.float32)
div_of_rank_3_adds_one = _adding_one(
    "Div", lambda node, dtype, known: dtype.kind == "i" and np.ndim(known.get(node.input[0], 0)) == 3
)
float16_div_adds_one = _adding_one("Div", lambda node, dtype, _: dtype == np.float16)


def erf_slightly_off(model, feeds):
    def scaled(node):
        if dtype_of(model, node.output[0]) != np.float32:
            return [node]
        out = node.output[0]
        node.output[0] = f"{out}_right"
        factor = helper.make_node("Constant", [], [f"{out}_factor"], value=numpy_helper.from_array(np.float32(1.0001)))
        return [node, factor, helper.make_node("Mul", [f"{out}_right", f"{out}_factor"], [out])]

    rewrite(model, "Erf", scaled)


def needs_two_nodes(model, feeds):
    """Like an optimizer's bug: Abs after Neg is taken for a no-op."""
    negated = {node.output[0] for node in model.graph.node if node.op_type == "Neg"}
    for node in model.graph.node:
        if node.op_type == "Abs" and node.input[0] in negated:
            node.op_type = "Identity"


def run(model, feeds):
    spoilers = [globals()[name](model, feeds) for name in os.environ.get("PLANTED", "").split()]
    outputs = real(model, feeds)
    for spoil in filter(None, spoilers):
        spoil(outputs)
    return outputs
