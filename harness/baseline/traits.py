"""Describes an example by how it departs from the plainest model with the same operators.

The plainest has default attributes, no optional inputs, and one-element vectors of ones as its inputs. Sizes are
ladders ("rank 3+" comes with "rank 2+"), so that making an example smaller only ever takes traits away. Saved
signatures hold the traits' texts: changing one needs a new case format.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Flag, auto
from functools import cache, cached_property, lru_cache
from typing import Any, TypeAlias

import numpy as np
from pydantic_core import core_schema

from ...engine.errors import UnsupportedModel
from ...engine.example import Example
from ...engine.facts import facts
from ...engine.inference.rules import broadcast
from ...engine.ir.dtypes import FLOAT64, FLOATS, NAMES, Array, precision
from ...engine.ir.graph import Graph, Node, StoredTensor, element_type
from ...engine.ir.signatures import Parameter, Signature, signature
from ...engine.numerics.tensor import Maps, Maybe, Tensor, TensorSequence, Value
from ...engine.registry import resolve

LENGTH_RUNGS = (2, 4, 8, 16, 32, 128, 256, 512, 1024, 2048, 4096, 16384, 65536)
_ODD_NAME = re.compile(r"^\d|[^A-Za-z0-9_]|.{100}")
_COUNT_RUNGS = tuple(2**power for power in range(1, 21))
_NAMING_OPSET = 28
_MAGNITUDE_RUNGS = {"from 16": 16, "from 2^24": 2**24, "from 2^53": 2**53}
TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")
_EQUATION_FEATURES = {
    "with an ellipsis": r"\.\.\.",
    "implicit": r"^[^>]*$",
    "with capitals": "[A-Z]",
    "with spaces": " ",
    "with a diagonal": r"([A-Za-z])[A-Za-z. ]*\1",
}
_PLAIN_MODES = ("LEAF", "BRANCH_LEQ", 0)
_TEXT_FEATURES = {
    "empty": r"\A\Z",
    "beyond ASCII": r"[^\x00-\x7f]",
    "with a space": " ",
    "with a tab or a break": r"[\t-\r]",
}
# Integer attributes whose values name alternatives, rather than measure something.
_ENUMERATIONS = ("mode", "type", "precision", "bits", "level", "output")


class Kind(Flag):
    LENGTH = auto()
    UNLIKE = auto()
    RANK = auto()
    PRESENCE = auto()
    CONTENT = auto()
    HAZARD = auto()
    LINK = auto()
    """Which operator an operand comes from."""
    SPELLING = auto()
    """How the same node is written."""
    COUNT = auto()
    EXTENT = auto()
    OTHER = auto()

    SIZE = LENGTH | UNLIKE
    """Cutting a tensor down may bring these about."""
    FORM = SIZE | RANK | PRESENCE
    """Often a node cannot be valid without such a trait."""
    FINER = COUNT | EXTENT
    """These only mark out how far a case reaches. The reducer does not see them."""


@dataclass(frozen=True, order=True, slots=True)
class Trait:
    """Two traits are equal if they read the same. One that is read from a case has only its text."""

    text: str
    kind: Kind = field(default=Kind.OTHER, compare=False)
    op: str = field(default="", compare=False)
    operand: str = field(default="", compare=False)
    feature: str = field(default="", compare=False)
    rung: int = field(default=0, compare=False)
    """The N of a feature that says "N+"."""

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        return core_schema.no_info_after_validator_function(cls, core_schema.str_schema())


Traits: TypeAlias = frozenset[Trait]
_Found: TypeAlias = Iterator[tuple[Kind, str, str] | tuple[Kind, str, str, int]]
"""Kinds, operands, features and rungs."""


@lru_cache(maxsize=2**14)
def trait(op: str, kind: Kind, operand: str, feature: str, rung: int = 0) -> Trait:
    """With a rung, the feature names a ladder, and has a place for the number."""
    words = " ".join(filter(None, [operand, feature.format(rung) if rung else feature]))
    return Trait(f"{op}: {words}" if op else words, kind, op, operand, feature, rung)


def top_rungs(traits: Traits) -> Traits:
    """Without those that a higher one implies."""
    ascending = sorted(traits, key=lambda each: each.rung)
    return frozenset({(each.op, each.operand, each.feature or each.text): each for each in ascending}.values())


def of_kind(traits: Traits, kind: Kind) -> Traits:
    return frozenset(each for each in traits if each.kind in kind)


SYMBOLIC = Trait("symbolic dims")


@dataclass(frozen=True)
class Profile:
    ops: frozenset[str]
    traits: Traits
    choices: frozenset[tuple[str, str]]
    """Pairs such as ("Div A", "int32") and ("Div version", "14"). A type goes by the first operand that has it."""
    finer: Traits = frozenset()

    @cached_property
    def everything(self) -> Traits:
        return self.traits | self.finer


def profile(example: Example) -> Profile:
    traits = set(_graph_traits(example))
    choices: set[tuple[str, str]] = set()
    for node in example.model.graph.nodes:
        # A user's model may crash a target in an operator that the engine lacks.
        with suppress(UnsupportedModel):
            operator, declared = resolve(node, example.model)
            declared = _with_newest_names(node.op, declared, example.model.dialect)
            traits.update(
                trait(node.op, *each) for each in _traits(node, declared, example, operator.shape is broadcast)
            )
            choices.update(_choices(node, declared, example))
    finer = of_kind(frozenset(traits), Kind.FINER)
    return Profile(frozenset(example.model.ops), frozenset(traits - finer), frozenset(choices), finer)


def _choices(node: Node, declared: Signature, example: Example) -> Iterator[tuple[str, str]]:
    yield f"{node.op} version", str(declared.version)
    for parameter, names in ((declared.input, node.inputs), (declared.output, node.outputs)):
        for at, name in enumerate(names):
            if len(declared.dtypes[kind := parameter(at).type]) > 1:
                first = next(each for each in declared.inputs + declared.outputs if each.type == kind)
                yield from ((f"{node.op} {first.name}", _dtype_name(v[name])) for v in example.values if name in v)


def _traits(node: Node, declared: Signature, example: Example, broadcasts: bool) -> _Found:
    yield from _node_traits(node, declared, example.model.graph)
    hazard = facts(node.op).hazard
    for values in example.values:
        yield from _operand_traits(node, declared, values, broadcasts)
        if hazard and (name := hazard(node, example.model.graph, values)):
            yield Kind.HAZARD, "", name


@cache
def _with_newest_names(op: str, declared: Signature, dialect: str) -> Signature:
    """Some versions only rename an operand, which must not make it another one."""
    newest = signature(op, _NAMING_OPSET, dialect) or declared

    def renamed(own: tuple[Parameter, ...], theirs: tuple[Parameter, ...]) -> tuple[Parameter, ...]:
        names = [each.name for each in theirs]
        return tuple(
            p._replace(name=names[at]) if p.name not in names and names[at:] else p for at, p in enumerate(own)
        )

    return replace(
        declared, inputs=renamed(declared.inputs, newest.inputs), outputs=renamed(declared.outputs, newest.outputs)
    )


def _dtype_name(value: Value) -> str:
    return NAMES[np.dtype(element_type(value.type).dtype) if isinstance(value, Maybe) else value.dtype]


def has_odd_names(graph: Graph) -> bool:
    return any(_ODD_NAME.search(name) for node in graph.nodes for name in (*node.inputs, *node.outputs))


def _graph_traits(example: Example) -> Iterator[Trait]:
    graph = example.model.graph
    yield from (Trait(str(form.name).lower().replace("_", " ")) for form in example.model.spelling)
    if has_odd_names(graph):
        yield Trait("odd names")
    if example.undefined:
        yield Trait("undefined behaviour")
    if len(example.steps) > 1:
        yield Trait("several steps")
    if any(not isinstance(dim, int) for each in graph.inputs.values() for dim in element_type(each).dims or ()):
        yield SYMBOLIC
    readers = Counter(name for node in graph.nodes for name in node.reads)
    if any(count > 1 for count in readers.values()):
        yield Trait("a value read twice")
    if any(name in readers for name in graph.outputs):
        yield Trait("an output that is read too")
    yield from (Trait(f"{op} twice") for op, count in Counter(node.op for node in graph.nodes).items() if count > 1)


def _node_traits(node: Node, declared: Signature, graph: Graph) -> _Found:
    producers = {name: each.op for each in graph.nodes for name in each.outputs}
    for at, name in enumerate(node.inputs):
        parameter = declared.input(at)
        if name and parameter.optional:
            yield Kind.PRESENCE, "", f"has {parameter.name}"
        if name and (name in graph.initializers or producers.get(name) == "Constant"):
            yield Kind.OTHER, parameter.name, "constant"
        if name and name in producers:
            yield Kind.LINK, parameter.name, f"from {producers[name]}"
    for at, name in enumerate(node.outputs):
        if name and declared.output(at).optional:
            yield Kind.PRESENCE, "", f"gives {declared.output(at).name}"
    for side, names, parameters in (
        ("input", node.inputs, declared.inputs),
        ("output", node.outputs, declared.outputs),
    ):
        if names and not names[-1]:
            yield Kind.SPELLING, "", f"an {side} named as empty"
        if parameters and parameters[-1].variadic:
            yield from ((Kind.PRESENCE, "", f"{n}+ {side}s") for n in (2, 3) if len(names) - len(parameters) + 1 >= n)
    for name, value in node.attributes.items():
        if facts(node.op).holds_model:
            yield from _model_traits(name, value, declared.defaults.get(name))
        elif name not in TYPE_ATTRIBUTES:
            yield from _attribute_traits(name, value, declared.defaults.get(name))


def _model_traits(name: str, value: Any, default: Any) -> _Found:
    """Keys, labels and the numbers of nodes may be anything. Only the ways to compare and to combine are settings."""
    if name == "nodes_modes":
        yield from ((Kind.OTHER, name, f"= {mode}") for mode in np.asarray(value).tolist() if mode not in _PLAIN_MODES)
    elif name in ("aggregate_function", "post_transform"):
        yield from [(Kind.OTHER, name, f"= {value}")] * (value != default)
    elif isinstance(value, tuple | np.ndarray | StoredTensor) or name.startswith("default_"):
        yield Kind.PRESENCE, name, "set"
        if name.startswith("keys_") and len(set(np.asarray(value).ravel().tolist())) < np.asarray(value).size:
            yield Kind.OTHER, "", "a repeated key"
    else:
        yield from _attribute_traits(name, value, default)


def _attribute_traits(name: str, value: Any, default: Any) -> _Found:
    yield Kind.PRESENCE, name, "set"
    items = value if isinstance(value, tuple) else (value,)
    if isinstance(value, np.ndarray | StoredTensor):
        yield from ((Kind.CONTENT, name, each) for each in _contents(Tensor.of(value), is_data=True))
        return
    if value == default:
        return
    if default is not None:
        yield Kind.OTHER, name, "not default"
    if name == "equation":
        yield from ((Kind.OTHER, name, each) for each, form in _EQUATION_FEATURES.items() if re.search(form, value))
    elif name in ("pattern", "delimiter", "stopwords"):
        yield from ((Kind.CONTENT, name, each) for each in _contents(Tensor.of(np.array(items, object)), is_data=True))
    elif all(isinstance(item, str) for item in items) or (isinstance(value, int) and name.endswith(_ENUMERATIONS)):
        yield from ((Kind.OTHER, name, f"= {item}") for item in items)
    elif all(isinstance(item, int | float) for item in items):
        if any(item < 0 for item in items):
            yield Kind.CONTENT, name, "negative"
        if isinstance(value, tuple) and any(items) and not name.startswith(("ax", "perm", "dims")):
            yield Kind.OTHER, name, "nonzero"
        if not name.startswith(("ax", "perm", "dims")) and not isinstance(value, float):
            yield from ((Kind.PRESENCE, name, f"{rung}+") for rung in LENGTH_RUNGS if max(map(abs, items)) >= rung)


def _tensors(value: Value | None) -> Sequence[Tensor]:
    if isinstance(value, Maybe):
        return _tensors(value.item)
    if isinstance(value, Maps):
        return (value.values,)
    return value.items if isinstance(value, TensorSequence) else () if value is None else (value,)


def _operand_traits(node: Node, declared: Signature, values: dict[str, Value], broadcasts: bool) -> _Found:
    operands = [
        (declared.input(at), each) for at, name in enumerate(node.inputs) for each in _tensors(values.get(name))
    ]
    data_type = declared.inputs[0].type if declared.inputs else ""
    for at, name in enumerate(node.inputs):
        if name in values and not isinstance(value := values[name], Tensor | Maps):
            yield Kind.OTHER, declared.input(at).name, "optional" if isinstance(value, Maybe) else "sequence"
            yield from [(Kind.OTHER, declared.input(at).name, "holds nothing")] * (not _tensors(value))
    for parameter, tensor in operands:
        if tensor.rank == 0 and parameter.type == data_type:
            yield Kind.RANK, parameter.name, "rank 0"
        yield from ((Kind.RANK, parameter.name, "rank {}+", rank) for rank in range(2, min(tensor.rank, 5) + 1))
        is_data = parameter.type == data_type or tensor.is_float
        yield from ((Kind.CONTENT, parameter.name, each) for each in _contents(tensor, is_data))
    shapes = [tensor.shape for _, tensor in operands]
    longest = max((dim for shape in shapes for dim in shape), default=0)
    yield from ((Kind.LENGTH, "", "an axis of {}+", rung) for rung in LENGTH_RUNGS if longest >= rung)
    if broadcasts and len(set(shapes)) > 1:
        yield Kind.OTHER, "", "broadcasts"
    for parameter, tensor in operands[1:] if not broadcasts else ():
        first, shape = operands[0][0], shapes[0]
        if parameter.type == first.type and tensor.rank == len(shape) and tensor.shape != shape:
            yield Kind.UNLIKE, parameter.name, f"unlike {first.name}"
    sizes = [tensor.size for name in node.outputs for tensor in _tensors(values.get(name))]
    if 0 in sizes:
        yield Kind.PRESENCE, "", "an empty output"
    if any(0 in shape for shape in shapes):
        yield Kind.OTHER, "", "an empty input"
        if sizes and 0 not in sizes:
            yield Kind.PRESENCE, "", "elements from an empty input"
    most = max([*sizes, *(tensor.size for _, tensor in operands)], default=0)
    yield from ((Kind.COUNT, "", "{}+ elements", rung) for rung in _COUNT_RUNGS if most >= rung)
    for parameter, tensor in operands[:1]:
        for end, length in zip(("first", "last"), tensor.shape[:1] + tensor.shape[-1:]):
            yield from ((Kind.EXTENT, parameter.name, end + " axis {}+", n) for n in LENGTH_RUNGS if length >= n)
        if tensor.size and tensor.value.dtype.kind in "if" and tensor.value.max() < 0:
            yield Kind.EXTENT, parameter.name, "all negative"


def _contents(tensor: Tensor, is_data: bool) -> Iterator[str]:
    if tensor.dtype.kind == "O":
        texts = set(map(str, tensor.value.flat))
        yield from (name for name, form in _TEXT_FEATURES.items() if any(re.search(form, text) for text in texts))
    if not tensor.size or tensor.dtype.kind in "Oc":
        return
    values: Array = tensor.value.astype(FLOAT64, copy=False)
    size = np.abs(values)
    finite = size[np.isfinite(size)]
    if (values < 0).any():
        yield "negative"
    if is_data and (size == 0).any():
        yield "zero"
    largest = finite.max(initial=0)
    yield from (name for name, rung in _MAGNITUDE_RUNGS.items() if largest >= rung)
    if tensor.dtype in FLOATS:
        if largest >= precision(tensor.dtype).largest / 2:
            yield "extreme"
        if finite.size < size.size:
            yield "not finite"
        if np.isnan(size).any():
            yield "NaN"
        if (finite != np.rint(finite)).any():
            yield "fractional"
        if ((finite > 0) & (finite < max(precision(tensor.dtype).underflow, 1e-30))).any():
            yield "tiny"
