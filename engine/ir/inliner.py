"""Replaces calls of a model's local functions by their bodies. onnx's own inliner ignores attribute defaults."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeAlias

from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, TensorProto, ValueInfoProto

from ..errors import require
from ..limits import BeyondLimit

Key: TypeAlias = tuple[str, str, str]
Rename: TypeAlias = Callable[[str], str]

_MOST_CALLS = 200_000
_DEEPEST_CALL = 100


class Inliner:
    def __init__(self, functions: Iterable[FunctionProto]) -> None:
        self._functions = {(each.domain, each.name, each.overload): each for each in functions}
        self._numbers = itertools.count()

    def nodes(self, nodes: Iterable[NodeProto], callers: tuple[Key, ...] = ()) -> Iterator[NodeProto]:
        for node in nodes:
            if (key := (node.domain, node.op_type, node.overload)) in self._functions:
                require(key not in callers, f"the local function {node.op_type} calls itself")
                yield from self.nodes(self._body(node, self._functions[key], len(callers)), (*callers, key))
            elif self._functions and any(attribute.HasField("g") for attribute in node.attribute):
                yield self._with_inlined_subgraphs(node, callers)
            else:
                yield node

    def _with_inlined_subgraphs(self, original: NodeProto, callers: tuple[Key, ...]) -> NodeProto:
        node = NodeProto()
        node.CopyFrom(original)
        for attribute, source in zip(node.attribute, original.attribute):
            if source.HasField("g"):
                del attribute.g.node[:]
                attribute.g.node.extend(self.nodes(source.g.node, callers))
        return node

    def _body(self, call: NodeProto, function: FunctionProto, depth: int) -> list[NodeProto]:
        if (number := next(self._numbers)) > _MOST_CALLS or depth > _DEEPEST_CALL:
            raise BeyondLimit(f"the local functions are past the limit of {_MOST_CALLS:,} calls, {_DEEPEST_CALL} deep")
        for side, given, taken in (("in", call.input, function.input), ("out", call.output, function.output)):
            require(len(given) <= len(taken), f"{function.name} has {len(taken)} {side}puts, but a call {len(given)}")
        outer = {"": "", **dict(itertools.zip_longest(function.input, call.input, fillvalue=""))}
        body = GraphProto(node=function.node)
        for inner, name in zip(function.output, call.output):
            if name and inner in outer:
                # An input that is returned, or one value that is returned twice.
                body.node.add(op_type="Identity", input=[inner], output=[inner := f"{inner}>{name}"])
            if name:
                outer[inner] = name
        attributes = {each.name: each for each in (*function.attribute_proto, *call.attribute)}
        bind(body, lambda name: outer.get(name, f"{function.name}#{number}/{name}"), attributes)
        return list(body.node)


def bind(graph: GraphProto, rename: Rename, attributes: Mapping[str, AttributeProto]) -> None:
    """In place: gives a function's body the names and attributes of one call."""
    values: list[ValueInfoProto | TensorProto] = [*graph.input, *graph.output, *graph.initializer]
    for value in values:
        value.name = rename(value.name)
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [rename(name) for name in names]
        for position, attribute in reversed(list(enumerate(node.attribute))):
            if attribute.ref_attr_name in attributes:
                name = attribute.name
                attribute.CopyFrom(attributes[attribute.ref_attr_name])
                attribute.name = name
            elif attribute.ref_attr_name:
                del node.attribute[position]
            elif attribute.HasField("g"):
                bind(attribute.g, rename, attributes)
