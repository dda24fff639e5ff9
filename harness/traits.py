"""Describes an example by how it departs from the plainest model with the same operators.

The plainest has default attributes, no optional inputs, and one-element vectors of ones as its inputs. Sizes are
ladders ("rank 3+" comes with "rank 2+"), so that making an example smaller only ever takes traits away. Saved
signatures hold these words: changing one needs a new case format.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from ..engine.example import Example
from ..engine.inference.rules import broadcast
from ..engine.ir.dtypes import FLOAT64, FLOATS, NAMES, Array, precision
from ..engine.ir.graph import Graph, Node, StoredTensor, element_type
from ..engine.ir.signatures import Parameter, Signature, signature
from ..engine.numerics.tensor import Maybe, Tensor, TensorSequence, Value
from ..engine.registry import resolve
from .hazards import hazards

LENGTH_RUNGS = (2, 4, 8, 16, 32, 128, 512)
_NAMING_OPSET = 28
_MAGNITUDE_RUNGS = {"from 16": 16, "from 2^24": 2**24, "from 2^53": 2**53}
_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")
_EQUATION_FEATURES = {
    "with an ellipsis": r"\.\.\.",
    "implicit": r"^[^>]*$",
    "with capitals": "[A-Z]",
    "with spaces": " ",
    "with a diagonal": r"([A-Za-z])[A-Za-z. ]*\1",
}
# Integer attributes whose values name alternatives, rather than measure something.
_ENUMERATIONS = ("mode", "type", "precision", "bits", "level", "output")


_FORM = re.compile(
    r": (an axis of|has |gives |\d\+ (in|out)puts|an empty output|elements from|\S+ (rank|unlike|set$|\d+\+$))"
)


def is_form(trait: str) -> bool:
    """Whether a trait is about sizes or which operands there are. Often a node cannot be valid without such a one."""
    return bool(_FORM.search(trait))


def is_about_contents(trait: str) -> bool:
    return trait.endswith(
        (" negative", " zero", " extreme", " not finite", " NaN", " fractional", " tiny", *_MAGNITUDE_RUNGS)
    )


def is_size(trait: str) -> bool:
    """Whether cutting a tensor down may bring the trait about."""
    return ": an axis of " in trait or " unlike " in trait


@dataclass(frozen=True)
class Profile:
    ops: frozenset[str]
    traits: frozenset[str]
    choices: frozenset[tuple[str, str]]
    """Pairs such as ("Div A", "int32") and ("Div version", "14"). A type goes by the first operand that has it."""


def profile(example: Example) -> Profile:
    graph = example.model.graph
    traits: set[str] = set(_graph_traits(example))
    choices: set[tuple[str, str]] = set()
    for node in graph.nodes:
        operator, declared = resolve(node, example.model)
        declared = _with_newest_names(node.op, declared, example.model.dialect)
        own = set(_node_traits(node, declared, graph))
        choices.add((f"{node.op} version", str(declared.version)))
        for values in example.values:
            own.update(_operand_traits(node, declared, values, broadcasts=operator.shape is broadcast))
            own.update(hazards(node, graph, values))
            for parameter, names in ((declared.input, node.inputs), (declared.output, node.outputs)):
                for at, name in enumerate(names):
                    kind = parameter(at).type
                    if name in values and len(declared.dtypes[kind]) > 1:
                        first = next(each for each in declared.inputs + declared.outputs if each.type == kind)
                        choices.add((f"{node.op} {first.name}", _dtype_name(values[name])))
        traits.update(f"{node.op}: {trait}" for trait in own)
    return Profile(frozenset(example.model.ops), frozenset(traits), frozenset(choices))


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


def _graph_traits(example: Example) -> Iterator[str]:
    graph = example.model.graph
    if example.undefined:
        yield "undefined behaviour"
    if len(example.steps) > 1:
        yield "several steps"
    if any(not isinstance(dim, int) for each in graph.inputs.values() for dim in element_type(each).dims or ()):
        yield "symbolic dims"
    readers = Counter(name for node in graph.nodes for name in node.reads)
    if any(count > 1 for count in readers.values()):
        yield "a value read twice"
    if any(name in readers for name in graph.outputs):
        yield "an output that is read too"
    for op, count in Counter(node.op for node in graph.nodes).items():
        if count > 1:
            yield f"{op} twice"


def _node_traits(node: Node, declared: Signature, graph: Graph) -> Iterator[str]:
    producers = {name: each.op for each in graph.nodes for name in each.outputs}
    for at, name in enumerate(node.inputs):
        parameter = declared.input(at)
        if name and parameter.optional:
            yield f"has {parameter.name}"
        if name and (name in graph.initializers or producers.get(name) == "Constant"):
            yield f"{parameter.name} constant"
        if name and name in producers:
            yield f"{parameter.name} from {producers[name]}"
    for at, name in enumerate(node.outputs):
        if name and declared.output(at).optional:
            yield f"gives {declared.output(at).name}"
    for side, names, parameters in (
        ("input", node.inputs, declared.inputs),
        ("output", node.outputs, declared.outputs),
    ):
        if names and not names[-1]:
            yield f"an {side} named as empty"
        if parameters and parameters[-1].variadic:
            yield from (f"{count}+ {side}s" for count in (2, 3) if len(names) - len(parameters) + 1 >= count)
    for name, value in node.attributes.items():
        if name not in _TYPE_ATTRIBUTES:
            yield from (f"{name} {trait}" for trait in _attribute_traits(name, value, declared.defaults.get(name)))


def _attribute_traits(name: str, value: Any, default: Any) -> Iterator[str]:
    yield "set"
    items = value if isinstance(value, tuple) else (value,)
    if isinstance(value, np.ndarray | StoredTensor):
        yield from _value_traits(Tensor.of(value), is_data=True)
        return
    if value == default:
        return
    if default is not None:
        yield "not default"
    if name == "equation":
        yield from (feature for feature, pattern in _EQUATION_FEATURES.items() if re.search(pattern, value))
    elif all(isinstance(item, str) for item in items) or (isinstance(value, int) and name.endswith(_ENUMERATIONS)):
        yield from (f"= {item}" for item in items)
    elif all(isinstance(item, int | float) for item in items):
        if any(item < 0 for item in items):
            yield "negative"
        if isinstance(value, tuple) and any(items) and not name.startswith(("ax", "perm", "dims")):
            yield "nonzero"
        if not name.startswith(("ax", "perm", "dims")) and not isinstance(value, float):
            yield from (f"{rung}+" for rung in LENGTH_RUNGS if max(map(abs, items)) >= rung)


def _tensors(value: Value | None) -> Sequence[Tensor]:
    if isinstance(value, Maybe):
        return _tensors(value.item)
    return value.items if isinstance(value, TensorSequence) else () if value is None else (value,)


def _operand_traits(node: Node, declared: Signature, values: dict[str, Value], broadcasts: bool) -> Iterator[str]:
    operands = [
        (declared.input(at), each) for at, name in enumerate(node.inputs) for each in _tensors(values.get(name))
    ]
    data_type = declared.inputs[0].type if declared.inputs else ""
    for at, name in enumerate(node.inputs):
        if name in values and not isinstance(value := values[name], Tensor):
            kind = "optional" if isinstance(value, Maybe) else "sequence"
            yield f"{declared.input(at).name} {kind}"
            yield from [f"{declared.input(at).name} holds nothing"] * (not _tensors(value))
    for parameter, tensor in operands:
        if tensor.rank == 0 and parameter.type == data_type:
            yield f"{parameter.name} rank 0"
        yield from (f"{parameter.name} rank {rank}+" for rank in range(2, min(tensor.rank, 5) + 1))
        is_data = parameter.type == data_type or tensor.is_float
        yield from (f"{parameter.name} {trait}" for trait in _value_traits(tensor, is_data))
    shapes = [tensor.shape for _, tensor in operands]
    longest = max((dim for shape in shapes for dim in shape), default=0)
    yield from (f"an axis of {rung}+" for rung in LENGTH_RUNGS if longest >= rung)
    if broadcasts and len(set(shapes)) > 1:
        yield "broadcasts"
    for parameter, tensor in operands[1:] if not broadcasts else ():
        first, shape = operands[0][0], shapes[0]
        if parameter.type == first.type and tensor.rank == len(shape) and tensor.shape != shape:
            yield f"{parameter.name} unlike {first.name}"
    sizes = [tensor.size for name in node.outputs for tensor in _tensors(values.get(name))]
    if 0 in sizes:
        yield "an empty output"
    if any(0 in shape for shape in shapes):
        yield "an empty input"
        if sizes and 0 not in sizes:
            yield "elements from an empty input"


def _value_traits(tensor: Tensor, is_data: bool) -> Iterator[str]:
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
