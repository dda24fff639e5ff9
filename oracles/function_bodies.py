"""Writes a node out as the function body that onnx's schema gives for its operator."""

import onnx
import onnx.inliner


def written_out(serialized: bytes) -> onnx.ModelProto | None:
    """Takes a model of one node. Returns None for any other model, and where the operator has no body."""
    model = onnx.load_from_string(serialized)
    if len(model.graph.node) != 1 or model.functions:
        return None
    node = model.graph.node[0]
    try:
        body = onnx.inliner.inline_selected_functions(model, [(node.domain, node.op_type)], False, True)
    # A body is built by C++ code of its own, which refuses in many ways.
    except Exception:
        return None
    return None if any(each.op_type == node.op_type for each in body.graph.node) else body
