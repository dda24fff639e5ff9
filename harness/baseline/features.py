"""Finds the features of an example: the ways in which it departs from the plainest model with its operators.

The plainest model has default attributes, no optional inputs, and one-element vectors of ones as its inputs.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from ...engine.errors import UnsupportedModel
from ...engine.example import Example
from ...engine.facts import facts
from ...engine.inference.rules import broadcast
from ...engine.ir.dtypes import FLOAT64, FLOATS, NAMES, Array, precision
from ...engine.ir.graph import Graph, Node, Spelling, StoredTensor, element_type
from ...engine.ir.signatures import Parameter, Signature, signature
from ...engine.numerics.tensor import Maps, Maybe, Tensor, TensorSequence, Value
from ...engine.registry import resolve
from .feature import MAGNITUDES, Feature, Features, FeatureSet, Kind, of_kind, strongest

SYMBOLIC = Feature(name="model", value="symbolic dims")
TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype")
EQUATION_FORMS = {
    "with an ellipsis": r"\.\.\.",
    "implicit": r"^[^>]*$",
    "with capitals": "[A-Z]",
    "with spaces": " ",
    "with a diagonal": r"([A-Za-z])[A-Za-z. ]*\1",
}
TEXT_FORMS = {"empty": r"\A\Z", "beyond ASCII": r"[^\0-\x7f]", "with a space": " ", "with a tab or a break": r"[\t-\r]"}
_ODD_NAME = re.compile(r"^\d|[^A-Za-z0-9_]|.{100}")
_SPELLINGS = {form: str(form.name).lower().replace("_", " ") for form in Spelling}
_NAMING_OPSET = 28
_PLAIN_MODES = ("LEAF", "BRANCH_LEQ", 0)
# Integer attributes whose values name alternatives, rather than measure something.
_ENUMERATIONS = ("mode", "type", "precision", "bits", "level", "output")
_Found: TypeAlias = Iterator[tuple[str, str] | tuple[str, str, str] | tuple[str, str, str, int]]
"""The fields of features, less their operator."""
_found: WeakKeyDictionary[Example, FeatureSet] = WeakKeyDictionary()


def features_of(example: Example) -> FeatureSet:
    if example not in _found:
        _found[example] = _as_a_whole(example) if is_opaque(example) else _by_nodes(example)
    return _found[example]


def is_opaque(example: Example) -> bool:
    """Whether it is a user's model whose intermediates or weights are not at hand, so that it cannot be edited."""
    reads = (name for node in example.model.graph.nodes for name in node.reads)
    return bool(example.folder) or not (example.undefined or all(name in example.values[0] for name in reads))


def _as_a_whole(example: Example) -> FeatureSet:
    wiring = repr([(node.op, node.inputs) for node in example.model.graph.nodes])
    identity = Feature(name="model", value=f"the model {hashlib.sha256(wiring.encode()).hexdigest()[:12]}")
    return FeatureSet(frozenset(example.model.ops), frozenset([identity]))


def _by_nodes(example: Example) -> FeatureSet:
    graph = example.model.graph
    found = {Feature(name="model", value=each) for each in model_properties(example)}
    found.update(Feature(name="repeated", value=op) for op, n in Counter(n.op for n in graph.nodes).items() if n > 1)
    for node in graph.nodes:
        found.update(node_features(node, example))
    choices = of_kind(found, Kind.CHOICE)
    return FeatureSet(frozenset(example.model.ops), strongest(found - choices), choices)


def node_features(node: Node, example: Example, *, has_values: bool = True) -> set[Feature]:
    # A user's model may crash a target in an operator that the engine lacks.
    with suppress(UnsupportedModel):
        operator, declared = resolve(node, example.model)
        declared, graph = with_newest_names(node.op, declared, example.model.dialect), example.model.graph
        found = [*_choices(node, declared, example), *_of_node(node, declared, graph)]
        for values in example.values:
            found += _of_operands(node, declared, values, operator.shape is broadcast)
            if has_values and (hazard := facts(node.op).hazard) and (name := hazard(node, graph, values)):
                found.append(("", "hazard", name))
        # A measure of 1 is that of the plainest model.
        return {Feature(node.op, *each) for each in found if len(each) < 4 or each[3] > 1}
    return set()


def _choices(node: Node, declared: Signature, example: Example) -> _Found:
    """Yields a node's version and dtypes. A type parameter is named after the first operand that has it."""
    yield "", "version", str(declared.version)
    for parameter, names in ((declared.input, node.inputs), (declared.output, node.outputs)):
        for at, name in enumerate(names):
            if len(declared.dtypes[kind := parameter(at).type]) > 1:
                first = next(each for each in declared.inputs + declared.outputs if each.type == kind)
                yield from ((first.name, "dtype", _dtype_name(v[name])) for v in example.values if name in v)


@cache
def with_newest_names(op: str, declared: Signature, dialect: str) -> Signature:
    """Returns a signature with the newest names of its operands, since some versions only rename one."""
    newest = signature(op, _NAMING_OPSET, dialect) or declared

    def renamed(own: tuple[Parameter, ...], theirs: tuple[Parameter, ...]) -> tuple[Parameter, ...]:
        names = [each.name for each in theirs]
        return tuple(p if p.name in names or i >= len(names) else p._replace(name=names[i]) for i, p in enumerate(own))

    inputs, outputs = renamed(declared.inputs, newest.inputs), renamed(declared.outputs, newest.outputs)
    return replace(declared, inputs=inputs, outputs=outputs)


def _dtype_name(value: Value) -> str:
    return NAMES[np.dtype(element_type(value.type).dtype) if isinstance(value, Maybe) else value.dtype]


def has_odd_names(graph: Graph) -> bool:
    return any(_ODD_NAME.search(name) for node in graph.nodes for name in (*node.inputs, *node.outputs))


def model_properties(example: Example) -> list[str]:
    graph = example.model.graph
    readers = Counter(name for node in graph.nodes for name in node.reads)
    dims = (dim for each in graph.inputs.values() for dim in element_type(each).dims or ())
    properties = {
        "odd names": has_odd_names(graph),
        "undefined behaviour": example.undefined,
        "a fed default": any(name in graph.initializers for feeds in example.steps for name in feeds),
        "several steps": len(example.steps) > 1,
        SYMBOLIC.value: any(not isinstance(dim, int) for dim in dims),
        "a value read twice": any(count > 1 for count in readers.values()),
        "an output that is read too": any(name in readers for name in graph.outputs),
    }
    return [_SPELLINGS[form] for form in example.model.spelling] + [name for name in properties if properties[name]]


def spelling_in(trigger: Features) -> Spelling:
    return Spelling(sum(form.value for form in Spelling if Feature(name="model", value=_SPELLINGS[form]) in trigger))


def _of_node(node: Node, declared: Signature, graph: Graph) -> _Found:
    producers = {name: each.op for each in graph.nodes for name in each.outputs if name}
    for at, name in enumerate(node.inputs):
        parameter = declared.input(at)
        if name and parameter.optional:
            yield parameter.name, "given"
        if name in graph.initializers or producers.get(name) == "Constant":
            yield parameter.name, "constant"
        if name in producers:
            yield parameter.name, "producer", producers[name]
    for at, name in enumerate(node.outputs):
        if name and declared.output(at).optional:
            yield declared.output(at).name, "requested"
    for side, names, listed in (("input", node.inputs, declared.inputs), ("output", node.outputs, declared.outputs)):
        if names and not names[-1]:
            yield side, "unnamed"
        if listed and listed[-1].variadic:
            yield f"{side}s", "count", "", len(names) - len(listed) + 1
    for name, value in node.attributes.items():
        if facts(node.op).holds_model:
            yield from _of_trained_attribute(name, value, declared.defaults.get(name))
        elif name not in TYPE_ATTRIBUTES:
            yield from _of_attribute(name, value, declared.defaults.get(name))


def _of_trained_attribute(name: str, value: Any, default: Any) -> _Found:
    """Keys, labels and the numbers of nodes may be anything. Only the ways to compare and to combine are settings."""
    if name == "nodes_modes":
        yield from ((name, "equals", str(mode)) for mode in np.asarray(value).tolist() if mode not in _PLAIN_MODES)
    elif name in ("aggregate_function", "post_transform"):
        if value != default:
            yield name, "equals", str(value)
    elif isinstance(value, tuple | np.ndarray | StoredTensor) or name.startswith("default_"):
        yield name, "set"
        if name.startswith("keys_") and np.unique(np.asarray(value)).size < np.asarray(value).size:
            yield "", "repeated key"
    else:
        yield from _of_attribute(name, value, default)


def _of_attribute(name: str, value: Any, default: Any) -> _Found:
    yield name, "set"
    items = value if isinstance(value, tuple) else (value,)
    if isinstance(value, np.ndarray | StoredTensor):
        yield from _of_contents(name, Tensor.of(value), is_data=True)
        return
    if value == default:
        return
    if default is not None:
        yield name, "not default"
    if name == "equation":
        yield from ((name, "equation", each) for each, form in EQUATION_FORMS.items() if re.search(form, value))
    elif name in ("pattern", "delimiter", "stopwords"):
        yield from _of_contents(name, Tensor.of(np.array(items, object)), is_data=True)
    elif all(isinstance(item, str) for item in items) or (isinstance(value, int) and name.endswith(_ENUMERATIONS)):
        yield from ((name, "equals", str(item)) for item in items)
    elif all(isinstance(item, int | float) for item in items):
        if any(item < 0 for item in items):
            yield name, "negative"
        if not name.startswith(("ax", "perm", "dims")) and not isinstance(value, float):
            if isinstance(value, tuple) and any(items):
                yield name, "nonzero"
            yield name, "reaches", "", int(min(2**62, max(map(abs, items))))


def _tensors(value: Value | None) -> Sequence[Tensor]:
    if isinstance(value, Maybe):
        return _tensors(value.item)
    if isinstance(value, Maps):
        return (value.values,)
    return value.items if isinstance(value, TensorSequence) else () if value is None else (value,)


def _of_operands(node: Node, declared: Signature, values: dict[str, Value], broadcasts: bool) -> _Found:
    operands = [(declared.input(at), x) for at, name in enumerate(node.inputs) for x in _tensors(values.get(name))]
    data_type = declared.inputs[0].type if declared.inputs else ""
    for at, name in enumerate(node.inputs):
        if name in values and not isinstance(value := values[name], Tensor | Maps):
            yield declared.input(at).name, "optional" if isinstance(value, Maybe) else "sequence"
            if not _tensors(value):
                yield declared.input(at).name, "holds nothing"
    for parameter, tensor in operands:
        if tensor.rank == 0 and parameter.type == data_type:
            yield parameter.name, "scalar"
        yield parameter.name, "rank", "", tensor.rank
        yield from _of_contents(parameter.name, tensor, parameter.type == data_type or tensor.is_float)
    shapes = [tensor.shape for _, tensor in operands]
    yield "", "length", "", max((dim for shape in shapes for dim in shape), default=0)
    if broadcasts and len(set(shapes)) > 1:
        yield "", "broadcasts"
    for parameter, tensor in operands[1:] if not broadcasts else ():
        first, shape = operands[0][0], shapes[0]
        if parameter.type == first.type and tensor.rank == len(shape) and tensor.shape != shape:
            yield parameter.name, "unlike", first.name
    sizes = [tensor.size for name in node.outputs for tensor in _tensors(values.get(name))]
    if 0 in sizes:
        yield "", "empty output"
    if any(0 in shape for shape in shapes):
        yield "", "empty input"
        if sizes and 0 not in sizes:
            yield "", "filled from empty"
    yield "", "elements", "", max([*sizes, *(tensor.size for _, tensor in operands)], default=0)
    for parameter, tensor in operands[:1]:
        for end, length in zip(("first", "last"), tensor.shape[:1] + tensor.shape[-1:]):
            yield parameter.name, "extent", end, length
        if tensor.size and tensor.value.dtype.kind in "if" and tensor.value.max() < 0:
            yield parameter.name, "all negative"


def _of_contents(operand: str, tensor: Tensor, is_data: bool) -> _Found:
    if tensor.dtype.kind == "O":
        texts = set(map(str, tensor.value.flat))
        yield from ((operand, "text", n) for n, form in TEXT_FORMS.items() if any(re.search(form, t) for t in texts))
    if not tensor.size or tensor.dtype.kind in "Oc":
        return
    values: Array = tensor.value.astype(FLOAT64, copy=False)
    size = np.abs(values)
    finite = size[np.isfinite(size)]
    largest = finite.max(initial=0)
    yield operand, "magnitude", "", max((step for step in MAGNITUDES if largest >= step), default=0)
    properties = {"negative": (values < 0).any(), "zero": is_data and (size == 0).any()}
    if tensor.dtype in FLOATS:
        properties |= {
            "extreme": largest >= precision(tensor.dtype).largest / 2,
            "not finite": finite.size < size.size,
            "NaN": finite.size < size.size and np.isnan(size).any(),
            "fractional": (finite != np.rint(finite)).any(),
            "tiny": ((finite > 0) & (finite < max(precision(tensor.dtype).underflow, 1e-30))).any(),
        }
    yield from ((operand, name) for name, holds in properties.items() if holds)
