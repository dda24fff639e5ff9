"""Puts independent examples side by side in one model, which a runtime loads in little more time than one of them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...engine.example import Example
from ...engine.ir.dims import is_fresh, symbol
from ...engine.ir.functions import LOCAL_DOMAIN
from ...engine.ir.graph import Graph, Model, TensorType, ValueType, domain_of, renamed
from ...engine.ir.signatures import LATEST_OPSET, versions
from ...oracles.process import Answer


def is_packable(example: Example) -> bool:
    """What is about the model as a whole, such as the way it is written, has to be seen alone."""
    model, graph = example.model, example.model.graph
    is_plain = not (example.undefined or model.spelling or LOCAL_DOMAIN in model.opsets or example.folder)
    has_tensors = all(isinstance(each, TensorType) for each in (*graph.inputs.values(), *graph.outputs.values()))
    return is_plain and has_tensors and example.is_small and not any(node.subgraphs for node in graph.nodes)


def _span(model: Model) -> range:
    """The opsets in which its nodes have the versions that they have now."""
    own = model.opsets[""]
    changes = [each for node in model.graph.nodes if not domain_of(node.op) for each in versions(node.op)]
    first = max((each for each in changes if each <= own), default=1)
    return range(first, min((each for each in changes if each > own), default=LATEST_OPSET + 1))


def _is_dynamic(model: Model) -> bool:
    declared = (each for each in model.graph.inputs.values() if isinstance(each, TensorType))
    return not all(isinstance(dim, int) for each in declared for dim in each.dims or ())


def _fits(example: Example, first: Example) -> bool:
    """One symbolic dim changes how a runtime treats the whole model, so static ones keep to themselves."""
    ours, theirs = example.model, first.model
    others = all(theirs.opsets.get(domain, 1) == version for domain, version in ours.opsets.items() if domain)
    is_alike = ours.dialect == theirs.dialect and _is_dynamic(ours) == _is_dynamic(theirs)
    return others and is_alike and theirs.opsets[""] in _span(ours)


def grouped(examples: Sequence[Example], most: int, most_nodes: int) -> Iterator[list[Example]]:
    """Into lists that can be packed, each in the opset of its first member."""
    left = list(examples)
    while left:
        leaders = {(each.model.opsets[""], _is_dynamic(each.model)): each for each in left}.values()
        fitting = max(([first, *(e for e in left if e is not first and _fits(e, first))] for first in leaders), key=len)
        members, room = list[Example](), most_nodes
        for example in fitting[:most]:
            room -= len(example.model.graph.nodes)
            members += [example] * (room >= 0 or not members)
        left = [each for each in left if each not in members]
        yield members


def _own_dims(declared: ValueType, prefix: str) -> ValueType:
    if not isinstance(declared, TensorType) or declared.dims is None:
        return declared
    dims = (dim if isinstance(dim, int) or is_fresh(dim) else symbol(f"{prefix}{dim}") for dim in declared.dims)
    return replace(declared, dims=tuple(dims))


def packed(members: Sequence[Example]) -> Example:
    """A member with fewer steps than another repeats its last."""
    count, prefixes = max(len(each.steps) for each in members), [f"p{at}_" for at in range(len(members))]
    graphs = [renamed(e.model.graph, {n: p + n for n in e.values[0]}) for e, p in zip(members, prefixes)]
    graph = Graph(
        tuple(node for each in graphs for node in each.nodes),
        {name: _own_dims(kind, p) for each, p in zip(graphs, prefixes) for name, kind in each.inputs.items()},
        {p + name: kind for each, p in zip(members, prefixes) for name, kind in each.model.graph.outputs.items()},
        {name: stored for each in graphs for name, stored in each.initializers.items()},
    )
    opsets = {domain: version for each in reversed(members) for domain, version in each.model.opsets.items()}
    places = [[(e, p, min(step, len(e.steps) - 1)) for e, p in zip(members, prefixes)] for step in range(count)]
    steps = tuple({p + name: feed for e, p, at in row for name, feed in e.steps[at].items()} for row in places)
    pack = Example(Model(graph, opsets, members[0].model.dialect), steps)
    pack.__dict__["values"] = [{p + n: v for e, p, at in row for n, v in e.values[at].items()} for row in places]
    return pack


def named_in(message: str, members: Sequence[Example]) -> list[Example]:
    """The members whose values an error about their pack mentions."""
    places = set(re.findall(r"(?<![A-Za-z0-9])p(\d+)_", message))
    return [each for at, each in enumerate(members) if str(at) in places]


def unpacked(members: Sequence[Example], answer: Answer) -> Iterator[Answer]:
    start = 0
    for each in members:
        end = start + len(each.model.graph.outputs)
        yield Answer([outputs[start:end] for outputs in answer.outputs[: len(each.steps)]])
        start = end


def in_turn(examples: Sequence[Example]) -> Example:
    """Examples of one model, as its steps."""
    if len(examples) == 1:
        return examples[0]
    whole = Example(examples[0].model, tuple(feeds for each in examples for feeds in each.steps))
    whole.__dict__["values"] = [values for each in examples for values in each.values]
    whole.__dict__.update(serialized=examples[0].serialized, proto=examples[0].proto)
    return whole
