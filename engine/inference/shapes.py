"""Shape inference for a user's model: dims get names that Python can evaluate, and the result can be written back."""

import itertools
import keyword
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from onnx import GraphProto, ModelProto, TypeProto

from ..errors import require
from ..ir.dims import FRESH_NAME, Dim, is_fresh, symbol
from ..ir.graph import MapType, OptionalType, SequenceType, TensorType, ValueType, element_type
from ..ir.proto import from_proto, write_type
from .infer import infer
from .rules import differ


@dataclass
class Analysis:
    inputs: dict[str, ValueType] = field(default_factory=dict)
    values: dict[str, ValueType] = field(default_factory=dict)
    """The outputs of the main graph's nodes. Their dims are for printing: a formula in fresh names is opaque."""
    reasons: dict[str, str] = field(default_factory=dict)
    """Why, for each value that is not a formula in the input dims."""
    aliases: dict[str, str] = field(default_factory=dict)
    """The names that formulas use for input dims whose own would not do in Python."""
    floors: dict[str, int] = field(default_factory=dict)
    """Input dims that no valid run has below this number."""
    nonconforming: list[str] = field(default_factory=list)
    """What the specification says against each node that was read as runtimes read it."""
    contradicted: dict[str, ValueType] = field(default_factory=dict)
    """The declared types of graph outputs that cannot be right."""


class _Names:
    """Hands out identifiers that the model does not use."""

    def __init__(self, graph: GraphProto) -> None:
        self._taken = {"min", "max", *_dim_params(graph)}
        self._numbers = itertools.count()

    def like(self, text: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")
        stem = stem if _is_usable(stem) else f"dim_{stem}"
        candidates = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        name = next(name for name in candidates if name not in self._taken)
        self._taken.add(name)
        return name

    def fresh(self) -> str:
        return next(name for number in self._numbers if (name := f"unk__{number}") not in self._taken)


def _is_usable(name: str) -> bool:
    # Python reads identifiers in normal form, so two spellings could become one name.
    plain = name.isidentifier() and unicodedata.is_normalized("NFKC", name)
    return plain and not keyword.iskeyword(name) and name not in ("min", "max", "__debug__")


def _dim_params(graph: GraphProto) -> Iterator[str]:
    for value in (*graph.input, *graph.output, *graph.value_info):
        held = value.type
        while (kind := held.WhichOneof("value")) in ("sequence_type", "optional_type"):
            held = getattr(held, kind).elem_type
        yield from (dim.dim_param for dim in held.tensor_type.shape.dim)
    for attribute in (attribute for node in graph.node for attribute in node.attribute if attribute.HasField("g")):
        yield from _dim_params(attribute.g)


def _with_dims(value_type: ValueType, dims: tuple[Dim, ...] | None) -> ValueType:
    if isinstance(value_type, TensorType):
        return TensorType(value_type.dtype, dims)
    return (
        value_type if isinstance(value_type, MapType) else type(value_type)(_with_dims(value_type.element, dims))  # type: ignore[arg-type]
    )


def _holds_many(value_type: ValueType) -> bool:
    return isinstance(value_type.element if isinstance(value_type, OptionalType) else value_type, SequenceType)


def analyse(
    proto: ModelProto, lengths: Mapping[str, int] | None = None, least: Mapping[str, int] | None = None
) -> Analysis:
    """`lengths` fixes input dims and `least` bounds them, by the model's names for them or by their aliases."""
    model, names, result = from_proto(proto), _Names(proto.graph), Analysis()
    lengths, least, known = lengths or {}, least or {}, set[str]()

    def named(dim: Dim, value: str, axis: int) -> Dim:
        if isinstance(dim, int):
            return dim
        name = alias = str(dim)
        if FRESH_NAME.fullmatch(name):
            if _holds_many(model.graph.inputs[value]):
                return dim
            name = alias = names.like(f"{value}_dim{axis}")
        elif not _is_usable(name):
            alias = result.aliases[name] = result.aliases.get(name) or names.like(name)
        known.update((name, alias))
        return lengths.get(name, lengths.get(alias, symbol(alias)))

    inputs = {}
    for value, declared in model.graph.inputs.items():
        dims = element_type(declared).dims
        inputs[value] = _with_dims(declared, dims and tuple(named(dim, value, axis) for axis, dim in enumerate(dims)))
    for name, length in {**lengths, **least}.items():
        require(name in known, f"no input has a dim {name!r}; there are: {', '.join(sorted(known)) or 'none'}")
        require(length >= 0, f"the dim {name!r} cannot be {length}")
    assumed = {result.aliases.get(name, name): length for name, length in least.items()}
    inference = infer(replace(model, graph=replace(model.graph, inputs=inputs)), is_lenient=True, assumed=assumed)
    fresh_names: dict[str, str] = defaultdict(names.fresh)

    @cache
    def printable(dim: Dim) -> Dim:
        return symbol(FRESH_NAME.sub(lambda found: fresh_names[found[0]], str(dim))) if is_fresh(dim) else dim

    def shown(value_type: ValueType) -> ValueType:
        dims = element_type(value_type).dims
        if dims and _holds_many(value_type):
            # Items need not share a run-time dim, so it gets no name.
            return _with_dims(value_type, tuple(symbol("?") if is_fresh(dim) else dim for dim in dims))
        return _with_dims(value_type, dims and tuple(map(printable, dims)))

    result.inputs = {name: shown(declared) for name, declared in inputs.items()}
    result.values = {name: shown(inference.types[name]) for node in proto.graph.node for name in node.output if name}
    result.reasons = {name: reason for name, reason in inference.reasons.items() if name in result.values}
    result.floors = {name: floor for name, floor in inference.floors.items() if floor != assumed.get(name)}
    result.nonconforming = list(inference.nonconforming.values())
    for name, declared in model.graph.outputs.items():
        if _contradicts(element_type(declared), element_type(inference.types[name])):
            result.contradicted[name] = shown(declared)
    return result


def _contradicts(declared: TensorType, inferred: TensorType) -> bool:
    if declared.dtype is not None and inferred.dtype is not None and declared.dtype != inferred.dtype:
        return True
    if declared.dims is None or inferred.dims is None:
        return False
    pairs = zip(declared.dims, inferred.dims)
    return declared.rank != inferred.rank or any(isinstance(dim, int) and differ(dim, other) for dim, other in pairs)


def annotated(proto: ModelProto, analysis: Analysis) -> ModelProto:
    """A copy of the model that declares what the analysis found. Its inputs carry the names that the formulas use."""
    result = ModelProto()
    result.CopyFrom(proto)
    graph = result.graph
    del graph.value_info[:]
    types = analysis.inputs | analysis.values
    for value in (*graph.input, *graph.output):
        found = element_type(types.get(value.name, TensorType()))
        if found.dtype is not None and (found.dims is not None or not value.type.ByteSize()):
            _rewrite(value.type, types[value.name])
    outputs = {output.name for output in graph.output}
    for name, value_type in analysis.values.items():
        if name not in outputs and element_type(value_type).dtype is not None:
            write_type(graph.value_info.add(name=name).type, value_type, anonymous=True)
    return result


def _rewrite(declared: TypeProto, value_type: ValueType) -> None:
    """Replaces a type, and keeps what it says the axes denote."""
    denotations = [dim.denotation for dim in declared.tensor_type.shape.dim]
    declared.ClearField("value")
    write_type(declared, value_type, anonymous=True)
    for dim, denotation in zip(declared.tensor_type.shape.dim, denotations):
        if denotation:
            dim.denotation = denotation
