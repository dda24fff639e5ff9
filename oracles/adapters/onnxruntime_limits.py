"""The limits that onnxruntime declares in words, under the status of an ordinary failure."""

import re

import onnx

from .limits import nodes_of

# A contrib operator has one version, whose schema gains inputs, attributes and types from release to release.
_OUTSIDE_SCHEMA = r"has (in|out)put size \d+ not in range|(Unrecognized|Required) attribute|Type Error: Type '"
DECLARED_LIMITS = re.compile(
    "|".join(
        [
            r"is not a registered function/op",
            r"No Op registered for",
            r"Current official support for domain",
            r"Unsupported model IR version",
            r"CPU QuantizeLinear only supports precision",
            r"Pad reflect: (pre|post)-pad \(\d+\) exceeds maximum allowed|Pad reflect requires axis length >= 2",
            r"data type is not supported with Scatter(Elements|ND) opset",
            r"Unsupported value attribute datatype",
            r"Only 4b quantization is supported",
            r"fallback to CPU EP has been explicitly disabled",
            r"Only 2b and 4b quantization is supported for unpacked compute",
            r"g_idx \(reorder index\) is not supported for",
            r"MatMulNBits (on CPU|with g_idx) does not support",
            r"2-bit MatMulNBits block_size must not exceed",
            r"Packed Q?KV .*not implemented for CPU",
            r"The implementation does not support past_key provided and present_key being null",
            r"present_key and present_value must both be provided or both omitted",
            r"Batchwise recurrent operations .* are not supported",
            r"(RNN|GRU|LSTM) operator does not support double yet",
            r"Updating cos_cache and sin_cache in RotaryEmbedding is not currently supported",
            r"head_size (must|shall) be a multiple of|cos_cache dimension 1 must be .* a multiple of 8",
            r"CPU GroupQueryAttention requires k_quant_type == v_quant_type",
            r"sliding_window_cache: head_size \(\d+\) must be a multiple of",
            r"Dilation not supported for AutoPadType",
            r"Non per-tensor quantization is not supported",
            r"Unsupported pooling size",
            r"No valid axes are specified. This is not handled now",
            r"DeformConvValidateAndParse Input X must be 4D",
            r"'(Linear|Cubic)' mode only support",
            r"exclude_outside can be set to 1 when",
            r"when anti-aliasing is set, Resize only supports",
            r"Only support GridSample Cubic mode in 4-D|Only 4-D or 5-D tensor is supported",
            r"MemberShip values is only implemented for integers",
            r"Failed to construct locale with name",
            r"should have \d dimensions?\b.* dimension size (is )?known",
            r"We do not support type \[\d+\] for now|Unsupported tensor data type .* Invalid ORT format model",
            r"Subgraph must have the shape set for all outputs",
            r"MLDataType for: .* is not currently registered or supported",
        ]
    )
)


def refuse_if_outside_schema(model: onnx.ModelProto, error: Exception) -> None:
    contrib = {node.op_type for node in nodes_of(model.graph) if not onnx.defs.has(node.op_type, node.domain)}
    # It types a sparse initializer as dense, so what it refuses then is not the model's own type.
    if any(f"parameter ({each.values.name})" in str(error) for each in model.graph.sparse_initializer):
        return
    if re.search(_OUTSIDE_SCHEMA, str(error)) and contrib & set(re.findall(r"\w+", str(error))):
        raise NotImplementedError(str(error)) from None
