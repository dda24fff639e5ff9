"""A model together with the inputs to run it on."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from onnx import ModelProto
from onnx.external_data_helper import ExternalDataInfo

from .errors import InvalidModel, Undefined, require
from .evaluate import evaluate, evaluate_node
from .inference.infer import infer
from .ir.dims import fresh
from .ir.functions import inlined
from .ir.graph import (
    MapType,
    Model,
    OptionalType,
    SequenceType,
    StoredTensor,
    TensorType,
    ValueType,
    domain_of,
    element_type,
)
from .limits import LARGEST_RESULT
from .numerics.tensor import Feeds, Tensor, Value, to_plain, type_of
from .spelling import check_sparse_operands, spelled

_LEAST_LARGE = 2**11


@dataclass(frozen=True, eq=False, repr=False)
class Example:
    """One loaded model is run on each of `steps` in turn."""

    model: Model
    steps: tuple[Feeds, ...]
    undefined: bool = False
    """Whether the specification leaves its behaviour undefined. Then only the inputs and constants have values."""
    known_values: Sequence[Mapping[str, Value]] | None = None
    """The expected values of each step, where they are computed already or do not come from the engine."""
    written: ModelProto | None = None
    """The model as its author wrote it, which is what targets get."""

    @cached_property
    def values(self) -> list[dict[str, Value]]:
        """Per step, what the engine gives for every value of the main graph."""
        if self.undefined and not (self.known_values and self.folder):
            operands = replace(self.model, graph=replace(self.model.graph, nodes=(), outputs={}))
            return [evaluate(operands, feeds) for feeds in self.steps]
        if self.known_values is not None:
            return list(map(dict, self.known_values))
        return [evaluate(self.model, feeds) for feeds in self.steps]

    @cached_property
    def largest(self) -> int:
        """The elements of its largest tensor."""
        return max((each.size for step in self.values for each in step.values() if isinstance(each, Tensor)), default=0)

    @property
    def is_small(self) -> bool:
        """Whether loading it costs a runtime more than running it, and threads would be of no use."""
        return self.largest < _LEAST_LARGE

    @cached_property
    def _external(self) -> list[StoredTensor]:
        return [
            each
            for each in self.model.graph.initializers.values()
            if isinstance(each, StoredTensor) and each.is_external
        ]

    @property
    def folder(self) -> str:
        """That of its data files, if it has any."""
        return self._external[0].folder if self._external else ""

    @property
    def data_files(self) -> set[str]:
        return {ExternalDataInfo(each.proto).location for each in self._external}

    @property
    def external_bytes(self) -> int:
        return sum(math.prod(each.shape) * each.dtype.itemsize for each in self._external)

    @cached_property
    def proto(self) -> ModelProto:
        return spelled(self.model) if self.written is None else self.written

    @cached_property
    def serialized(self) -> bytes:
        """The model as runtimes get it. Only opdiff's own local functions, such as Roll, are inlined."""
        flat = inlined(self.model)
        return (self.proto if flat is self.model else spelled(flat)).SerializeToString()

    def expected(self, step: int = 0) -> list[object]:
        """The engine's outputs as plain arrays."""
        return [to_plain(self.values[step][name]) for name in self.model.graph.outputs]

    def __repr__(self) -> str:
        return f"<Example of {', '.join(node.op for node in self.model.graph.nodes)}: {self.steps!r}>"


def complete(
    model: Model,
    steps: Sequence[Feeds],
    values: Sequence[Mapping[str, Value]] | None = None,
    largest: int = LARGEST_RESULT,
) -> Example:
    """An example whose output types and imported domains follow from its nodes. Raises if the model is invalid."""
    model = with_imports(model)
    defined = [*model.graph.inputs, *(name for node in model.graph.nodes for name in node.outputs if name)]
    require(len(set(defined)) == len(defined), "a value is defined twice")
    check_sparse_operands(model.graph)
    values = values or [evaluate(model, feeds, largest) for feeds in steps]
    inlined(model)  # Raises if a local function has no body at this opset.
    input_dims = (dim for declared in model.graph.inputs.values() for dim in element_type(declared).dims or ())
    static = all(isinstance(dim, int) for dim in input_dims)
    if static:
        _check_untaken_branches(model, values[0], largest)
    outputs = {name: declared_type([step[name] for step in values], static) for name in model.graph.outputs}
    return Example(replace(model, graph=replace(model.graph, outputs=outputs)), tuple(steps), known_values=values)


def _check_untaken_branches(model: Model, values: Mapping[str, Value], largest: int) -> None:
    """Where every shape is fixed, a runtime may check both branches of an If as it loads the model."""
    for node in model.graph.nodes:
        if node.op == "If":
            swapped = dict(zip(node.attributes, reversed(node.subgraphs)))
            with suppress(Undefined):
                evaluate_node(replace(node, attributes=swapped), model, values, largest)


def complete_undefined(model: Model, steps: Sequence[Feeds], largest: int = LARGEST_RESULT) -> Example:
    """`complete` for a well-formed model whose behaviour on these inputs is undefined. Raises for any other."""
    try:
        complete(model, steps, largest=largest)
    except Undefined:
        model = with_imports(model)
        types = infer(model).types
        outputs = {name: _common([types[name]], static=False) for name in model.graph.outputs}
        return Example(replace(model, graph=replace(model.graph, outputs=outputs)), tuple(steps), undefined=True)
    raise InvalidModel("the model's behaviour is defined")


def with_imports(model: Model) -> Model:
    domains = dict.fromkeys(["", *(domain_of(node.op) for node in model.graph.walk())])
    return replace(model, opsets={domain: model.opsets.get(domain, 1) for domain in domains})


def declared_type(values: Sequence[Value], static: bool = True) -> ValueType:
    """A type that all the values have. Unless `static`, it leaves every dim blank."""
    return _common([type_of(value) for value in values], static)


def _common(types: Sequence[ValueType], static: bool) -> ValueType:
    first = types[0]
    dtype = element_type(first).dtype
    if isinstance(first, MapType):
        return first
    if isinstance(first, OptionalType):
        inner = _common([each.element for each in types if isinstance(each, OptionalType)], static)
        return inner if isinstance(inner, OptionalType | MapType) else OptionalType(inner)
    if isinstance(first, SequenceType):
        return SequenceType(TensorType(dtype))
    shapes = [element_type(each).dims for each in types]
    if any(shape is None or len(shape) != len(first.dims or ()) for shape in shapes):
        return TensorType(dtype)
    columns = zip(*(shape or () for shape in shapes))
    return TensorType(dtype, tuple(dims[0] if static and len(set(dims)) == 1 else fresh() for dims in columns))
