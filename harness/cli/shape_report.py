"""Shape inference on a model file, and its result as lines of text."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from onnx import ModelProto, TensorProto, checker, external_data_helper

from ...engine.errors import InvalidModel, UnsupportedModel
from ...engine.inference.content import CONTENT_LIMIT
from ...engine.inference.shapes import Analysis, analyse, annotated
from ...engine.ir.dims import product
from ...engine.ir.graph import element_type
from ..errors import BadInput
from ..files import write_atomically
from ..onnx_files import dim_bindings, load_model

_WIDEST_NAME = 60
_MOST_REASONS = 20


def report_shapes(path: Path, dims: Sequence[str], output: Path | None) -> list[str]:
    lengths = dim_bindings([each for each in dims if ">=" not in each])
    least = dim_bindings([re.sub(r" *>= *", "=", each) for each in dims if ">=" in each])
    proto = load_model(path)
    try:
        analysis = analyse(_with_small_tensors(proto, path.parent), lengths, least)
    except (InvalidModel, UnsupportedModel) as error:
        raise BadInput(f"{path}: {error}") from None
    lines = [*_listing(analysis), "", *_summary(analysis)]
    if output:
        write_atomically(output, annotated(proto, analysis).SerializeToString())
        lines.append(f"wrote {output}")
        if _external(proto) and output.resolve().parent != path.resolve().parent:
            lines.append(f"its external data is not copied, and must be beside it as it is beside {path}")
    return lines


def _external(proto: ModelProto) -> list[TensorProto]:
    constants = (attribute.t for node in proto.graph.node for attribute in node.attribute if attribute.HasField("t"))
    return list(filter(external_data_helper.uses_external_data, (*proto.graph.initializer, *constants)))


def _with_small_tensors(proto: ModelProto, folder: Path) -> ModelProto:
    """Returns the model with those external tensors loaded that may decide a shape, if their files are there."""
    if not _external(proto):
        return proto
    loaded = ModelProto()
    loaded.CopyFrom(proto)
    for tensor in _external(loaded):
        if product(tensor.dims) in range(CONTENT_LIMIT + 1):
            with suppress(OSError, ValueError, checker.ValidationError):
                external_data_helper.load_external_data_for_tensor(tensor, str(folder))
                tensor.data_location = TensorProto.DEFAULT
    return loaded


def _listing(analysis: Analysis) -> Iterator[str]:
    types = analysis.inputs | analysis.values
    width = min(max(map(len, types), default=0), _WIDEST_NAME)
    for name, value_type in types.items():
        yield f"{name:{width}}  {value_type}{'  (input)' if name in analysis.inputs else ''}"


def _summary(analysis: Analysis) -> Iterator[str]:
    count, unsettled = len(analysis.values), len(analysis.reasons)
    elements = (element_type(analysis.values[name]) for name in analysis.reasons)
    unknown = sum(element.dims is None or element.dtype is None for element in elements)
    yield (
        f"{count} {'value' if count == 1 else 'values'}: {count - unsettled} known from the input dims, "
        f"{unsettled - unknown} with dims known only at run time, {unknown} of unknown rank or dtype"
    )
    reasons = Counter(analysis.reasons.values())
    for reason, values in reasons.most_common(_MOST_REASONS):
        yield f"{values:6}  {reason}"
    if len(reasons) > _MOST_REASONS:
        yield f"        and {len(reasons) - _MOST_REASONS} more causes"
    for objection in analysis.nonconforming[:_MOST_REASONS]:
        yield f"bends the specification, and is read as runtimes do: {objection}"
    for name, alias in analysis.aliases.items():
        yield f"the input dim {name!r} is written {alias}"
    for name, least in analysis.floors.items():
        yield f"the graph is valid only for {name} >= {least}"
    for name, declared in analysis.contradicted.items():
        yield f"output {name!r} is declared {declared}, which cannot be right"
