"""Maps as .pb files. onnx's own helpers guess the types from the items, and so cannot write an empty map."""

from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper


def map_proto(plain: Any, name: str, key: Any, dtype: Any) -> Any:
    """Of a dict, or of a list of them."""
    if isinstance(plain, list):
        maps = [map_proto(each, "", key, dtype) for each in plain]
        return onnx.SequenceProto(name=name, elem_type=onnx.SequenceProto.MAP, map_values=maps)
    tensors = [numpy_helper.from_array(np.array(each, dtype)) for each in plain.values()]
    values = onnx.SequenceProto(elem_type=onnx.SequenceProto.TENSOR, tensor_values=tensors)
    proto = onnx.MapProto(name=name, key_type=onnx.helper.np_dtype_to_tensor_dtype(key), values=values)
    if key.kind == "O":
        proto.string_keys.extend(each.encode() for each in plain)
    else:
        proto.keys.extend(plain)
    return proto


def read_maps(data: bytes, is_listed: bool) -> tuple[str, Any]:
    """With the name that the file carries."""

    def plain(proto: onnx.MapProto) -> dict[Any, Any]:
        keys = [*proto.keys, *(each.decode() for each in proto.string_keys)]
        return dict(zip(keys, (numpy_helper.to_array(each).item() for each in proto.values.tensor_values)))

    if is_listed:
        sequence = onnx.SequenceProto.FromString(data)
        return sequence.name, list(map(plain, sequence.map_values))
    single = onnx.MapProto.FromString(data)
    return single.name, plain(single)
