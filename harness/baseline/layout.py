"""The ONNX backend-test layout: `model.onnx` and `test_data_set_N/{input,output}_K.pb`, with opdiff's radii beside."""

import re
import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import numpy_helper

from ...engine.errors import InvalidModel, Undefined, UnsupportedModel
from ...engine.example import Example
from ...engine.ir.dtypes import FLOAT64, FLOATS, precision
from ...engine.ir.graph import Graph, MapType, Model, OptionalType, SequenceType, TensorType, ValueType
from ...engine.numerics.tensor import Feeds, Maps, Maybe, Plain, Tensor, TensorSequence, Value, from_plain, to_plain
from ...engine.spelling import read
from ...oracles import wire
from ...oracles.adapters.maps import map_proto, read_maps
from ..errors import BadInput
from ..files import read_file
from ..onnx_files import load_model, load_small_data

# The tolerances of onnx's own backend tests, for stored outputs that come without radii.
RTOL, ATOL = 1e-3, 1e-7
HISTORY_FILE = "history.bin"


def _serialized(plain: Plain, declared: ValueType, name: str) -> bytes:
    if isinstance(declared, MapType):
        return map_proto(plain, name, declared.key, declared.element.dtype).SerializeToString()
    if isinstance(declared, OptionalType):
        kind = onnx.OptionalProto.SEQUENCE if isinstance(declared.element, SequenceType) else onnx.OptionalProto.TENSOR
        return numpy_helper.from_optional(plain, name, kind).SerializeToString()
    if isinstance(declared, SequenceType):
        return numpy_helper.from_list(plain, name, onnx.SequenceProto.TENSOR).SerializeToString()
    return numpy_helper.from_array(plain, name).SerializeToString()


def radii(value: Value | None) -> Plain:
    if isinstance(value, TensorSequence):
        return [radii(item) for item in value.items]
    if isinstance(value, Maybe):
        return radii(value.item)
    if isinstance(value, Maps):
        return radii(value.values)
    if value is None:
        return None
    radius = np.zeros(value.shape) if value.final_radius is None else value.final_radius
    # The stored output is rounded to its dtype, so the radius around it is wider by that much.
    if not value.is_float:
        return np.array(radius)
    with np.errstate(all="ignore"):
        rounding = np.abs(value.plain().astype(FLOAT64) - value.value)
        surely_infinite = np.abs(value.value) - radius > precision(value.dtype).largest * 2
    return np.where(surely_infinite, 0.0, radius + np.where(np.isnan(rounding), 0.0, rounding))


def _of_radii(declared: ValueType) -> ValueType:
    """Returns the type of an output's radii. Those of maps are one tensor, in the order of the keys."""
    return TensorType() if isinstance(declared, MapType) else declared


def files(example: Example, history: Sequence[bytes] = ()) -> dict[str, bytes | Path]:
    """Returns an example's files by their paths within its folder."""
    graph = example.model.graph
    written: dict[str, bytes | Path] = {name: Path(example.folder, name) for name in example.data_files}
    written["model.onnx"] = example.proto.SerializeToString()
    written |= {HISTORY_FILE: wire.pack(history)} if history else {}
    for step, (feeds, values) in enumerate(zip(example.steps, example.values)):
        folder = f"test_data_set_{step}"
        written[f"{folder}/"] = b""
        for at, (name, feed) in enumerate(feeds.items()):
            written[f"{folder}/input_{at}.pb"] = _serialized(feed, graph.inputs[name], name)
        for at, (name, declared) in enumerate({} if example.undefined else graph.outputs.items()):
            written[f"{folder}/output_{at}.pb"] = _serialized(to_plain(values[name]), declared, name)
            written[f"{folder}/radius_{at}.pb"] = _serialized(radii(values[name]), _of_radii(declared), name)
    return written


def read_value(path: Path, declared: ValueType) -> tuple[str, Plain]:
    """Returns the name that a .pb file carries, and its value."""
    data = read_file(path)
    try:
        if isinstance(declared, MapType):
            return read_maps(data, declared.is_listed)
        if isinstance(declared, OptionalType):
            optional = onnx.OptionalProto.FromString(data)
            holds = optional.HasField("tensor_value") or optional.HasField("sequence_value")
            return optional.name, numpy_helper.to_optional(optional) if holds else None
        if isinstance(declared, SequenceType):
            sequence = onnx.SequenceProto.FromString(data)
            return sequence.name, numpy_helper.to_list(sequence)
        tensor = onnx.TensorProto.FromString(data)
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            raise BadInput(f"{path} keeps its data in another file, which opdiff does not follow")
        return tensor.name, numpy_helper.to_array(tensor)
    except BadInput:
        raise
    # Protobuf and NumPy each refuse in their own way.
    except Exception as error:
        raise BadInput(f"{path} is truncated or not an ONNX value: {error}") from None


def read_values(folder: Path, kind: str, declared: Mapping[str, ValueType]) -> Feeds:
    """Reads one file for each declared value. They are matched by name if possible, and otherwise by position."""
    values = [read_value(folder / f"{kind}_{at}.pb", each) for at, each in enumerate(declared.values())]
    named = dict(values)
    return (
        {name: named[name] for name in declared}
        if set(named) == set(declared)
        else dict(zip(declared, (v for _, v in values)))
    )


def read_inputs(folder: Path, graph: Graph) -> Feeds:
    """Reads every input file of a data set. Those beyond the required inputs override initializers."""
    required = {name: declared for name, declared in graph.inputs.items() if name not in graph.initializers}
    files = len(list(folder.glob("input_*.pb")))
    if files <= len(required):
        return read_values(folder, "input", required)
    if files > len(graph.inputs):
        raise BadInput(f"{folder} has {files} input files, but the model takes at most {len(graph.inputs)}")
    named = {_tensor_name(folder / f"input_{at}.pb") for at in range(files)} & set(graph.initializers)
    fed = [name for name in graph.inputs if name in required or name in named]
    fed = fed if len(fed) == files else list(graph.inputs)[:files]
    if missing := [name for name in required if name not in fed]:
        raise BadInput(f"{folder} has no file for the input {missing[0]!r}")
    return read_values(folder, "input", {name: graph.inputs[name] for name in fed})


def _tensor_name(path: Path) -> str:
    try:
        return onnx.TensorProto.FromString(read_file(path)).name
    except DecodeError:
        return ""


def _numbered(paths: Iterable[Path]) -> list[Path]:
    numbers = ((re.fullmatch(r"test_data_set_(\d+)", path.name), path) for path in paths)
    return [path for _, path in sorted((int(match[1]), path) for match, path in numbers if match and path.is_dir())]


def case_folders(folder: Path) -> list[Path]:
    """Returns the folders within it that hold a model, or else itself, each with the further forms of its bug."""
    inner = [] if (folder / "model.onnx").exists() else sorted(folder.glob("[!.]*/"))
    leads = [each for each in inner if (each / "model.onnx").exists() or (each / "case.json").exists()] or [folder]
    return [each for lead in leads for each in (lead, *sorted(lead.glob("forms/*/")))]


def runs(path: Path) -> tuple[bytes, ...]:
    """Reads a file of models with their inputs, as they are sent to a worker. A case need not have one."""
    try:
        return tuple(memoryview(each).tobytes() for each in wire.unpack(read_file(path))) if path.exists() else ()
    except (ValueError, TypeError, struct.error) as error:
        raise BadInput(f"{path} is truncated or damaged: {error}") from None


def read_model(folder: Path) -> tuple[onnx.ModelProto, Model]:
    proto = load_model(folder / "model.onnx")
    try:
        load_small_data(proto, folder)
        return proto, read(proto, folder)
    except (InvalidModel, UnsupportedModel, onnx.checker.ValidationError, OSError) as error:
        raise BadInput(f"{folder / 'model.onnx'}: {error}") from None


def load(folder: Path, *, undefined: bool = False, as_stored: bool = False) -> Example:
    """Reads a folder. The engine gives the expected values, unless it lacks an operator or `as_stored` is set."""
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder")
    proto, model = read_model(folder)
    data_sets = _numbered(folder.iterdir())
    graph = model.graph
    if not data_sets:
        raise BadInput(f"{folder} has no test_data_set_0 folder")
    example = Example(model, tuple(read_inputs(each, graph) for each in data_sets), undefined, written=proto)
    stored = [read_values(each, "output", graph.outputs) for each in data_sets if _has_outputs(each, folder, undefined)]
    try:
        if as_stored and not undefined:
            raise UnsupportedModel("it is judged by its stored outputs")
        example.values  # noqa: B018
    except (UnsupportedModel, Undefined) as error:
        if len(stored) < len(data_sets):
            raise BadInput(f"{folder}: {error}, and there are no stored outputs to judge by") from None
        return replace(example, known_values=[_expectations(*pair, graph.outputs) for pair in zip(data_sets, stored)])
    except InvalidModel as error:
        raise BadInput(f"{folder}: {error}") from None
    return example


def _has_outputs(data_set: Path, folder: Path, undefined: bool) -> bool:
    return not undefined and ((folder / "case.json").exists() or any(data_set.glob("output_*.pb")))


def _expectations(data_set: Path, outputs: Feeds, declared: Mapping[str, ValueType]) -> dict[str, Value]:
    kinds = {name: _of_radii(each) for name, each in declared.items()}
    stored = read_values(data_set, "radius", kinds) if (data_set / "radius_0.pb").exists() else {}
    values = {name: from_plain(plain, declared[name]) for name, plain in outputs.items()}
    return {name: _widened(value, stored.get(name)) for name, value in values.items()}


def _widened(value: Value, radius: Plain) -> Value:
    if isinstance(value, TensorSequence):
        items = [_widened(item, radius and radius[at]) for at, item in enumerate(value.items)]
        return TensorSequence(tuple(item for item in items if isinstance(item, Tensor)), value.dtype)
    if isinstance(value, Maps):
        values = _widened(value.values, radius)
        assert isinstance(values, Tensor)
        return Maps(value.keys, values)
    if not isinstance(value, Tensor):
        return value
    if radius is None and value.dtype in FLOATS:
        size = np.where(np.isfinite(value.value), np.abs(value.value), 0.0)
        radius = ATOL + size * max(RTOL, 2 * precision(value.dtype).eps)
    return Tensor(value.value, value.dtype, radius)
