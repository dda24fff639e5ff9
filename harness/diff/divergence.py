"""Finds the node at which two models part, and cuts the two pieces out that show it."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...engine.errors import InvalidModel, UnsupportedModel
from ...engine.example import Example, complete
from ...engine.ir.graph import Graph, Node, TensorType
from ...engine.numerics.tensor import Feeds
from ...engine.trace.trace import Trace
from ..reducing.passes.candidates import with_leaves
from .alignment import Alignment
from .distance import digest, is_numeric
from .value_index import operands

_MOST_WIDENINGS = 32


@dataclass(frozen=True)
class Divergence:
    node: Node | None
    """The second model's. None if an output is an input or a constant."""
    value: str
    counterpart: str
    """The first model's value that `value` should equal."""


def find(alignment: Alignment, outputs: Mapping[str, str], matters: Callable[[Feeds], bool]) -> Divergence | None:
    """Returns the first difference that reaches one of the second model's `outputs`, which map to the first's.

    `matters` tells whether the first model goes wrong if it is given some values of the second in place of its own.
    """
    first, second, matches = alignment.first.trace, alignment.second, alignment.matches

    def is_apart(node: Node) -> bool:
        is_same = all(name in matches and matches[name].is_same for name in node.outputs if name)
        return not is_same and second.constant.isdisjoint(node.outputs)

    apart, found = second.ancestors(outputs, is_apart), list[Divergence]()
    for node in sorted({*apart, *alignment.altered}, key=second.places.__getitem__):
        matched = (name for name in node.outputs if name in matches)
        if name := next((each for each in matched if not matches[each].is_same or node in alignment.altered), None):
            found.append(Divergence(node, name, matches[name].name))
        elif twin := _replaced(alignment, node):
            found.append(Divergence(node, node.outputs[0], twin.outputs[0]))
    found += [Divergence(apart[0] if apart else second.makers.get(own), own, other) for own, other in outputs.items()]

    def has_mattered(at: int) -> bool:
        taken = {}
        for each in found[: at + 1]:
            a, b = first.store.plain(each.counterpart), second.store.plain(each.value)
            if not (is_numeric(a) and is_numeric(b) and a.size == b.size):
                return True
            if each.value in alignment.meant or each.value not in matches:
                with np.errstate(all="ignore"):
                    taken[each.counterpart] = b.reshape(a.shape).astype(a.dtype)
        return bool(taken) and matters(taken)

    if len(found) < 2 or not outputs or has_mattered(0):
        return next(iter(found), None)
    return found[bisect_left(range(len(found) - 1), True, 1, key=has_mattered)]


def _replaced(alignment: Alignment, node: Node) -> Node | None:
    """Returns the first model's node of another operator that does exactly this node's work, if there is one."""
    first, second = alignment.first.trace, alignment.second

    def surroundings(trace: Trace, each: Node) -> object:
        return trace.store.types.get(each.outputs[0]), [len(trace.readers[name]) for name in operands(trace, each)]

    taken = {match.name for match in alignment.matches.values() if match.is_same}
    free = (twin for twin in alignment.twins(node) if twin.outputs[0] not in taken)
    return next((twin for twin in free if surroundings(first, twin) == surroundings(second, node)), None)


class _Piece:
    """The nodes that lead to one value, as far back as they have been followed."""

    def __init__(self, trace: Trace, output: str) -> None:
        self.trace, self.output, self.nodes = trace, output, set[Node]()
        self.inputs: dict[str, object] = {}
        self.follow(output)

    def follow(self, name: str) -> None:
        self.nodes.add(node := self.trace.makers[name])
        made = {each for node in self.nodes for each in node.outputs}
        for read in operands(self.trace, node):
            self.inputs[read] = digest(self.trace.store.plain(read)), self.trace.store.types[read]
        self.inputs = {each: key for each, key in self.inputs.items() if each not in made}

    def unshared(self, other: "_Piece") -> list[str]:
        """Returns the inputs that a node computes and the other piece lacks, the latest first."""
        names = (name for name, key in self.inputs.items() if key not in other.inputs.values())
        places, makers = self.trace.places, self.trace.makers
        return sorted(filter(makers.__contains__, names), key=lambda name: -places[makers[name]])

    def example(self, shared: Sequence[object], shape: object) -> Example:
        """Returns the piece as a model. The inputs that both pieces have are fed, and the others become constants."""
        part = self.trace.cut(sorted(self.nodes, key=self.trace.places.__getitem__), [self.output])
        model, [given] = with_leaves(part, lambda _, array: array)
        store, nodes = self.trace.store, model.graph.nodes
        names = {name: f"input:{shared.index(key)}" for name, key in self.inputs.items() if key in shared}
        feeds: Feeds = {new: given[old] for old, new in sorted(names.items(), key=lambda pair: pair[1])}
        constants = {**model.graph.initializers, **{name: each for name, each in given.items() if name not in names}}
        # A subgraph may read an input by its old name.
        entries = [Node("Identity", (new,), (old,)) for old, new in names.items() if any(n.subgraphs for n in nodes)]
        nodes = (*entries, *(replace(n, inputs=tuple(names.get(name, name) for name in n.inputs)) for n in nodes))
        output = self.output
        if shape is not None:
            constants["output:shape"], output = np.array(shape, np.int64), "output:0"
            nodes += (Node("Reshape", (self.output, "output:shape"), (output,)),)
        inputs = {new: store.types[old] for old, new in names.items()}
        graph = Graph(nodes, {name: inputs[name] for name in feeds}, {output: TensorType()}, constants)
        return complete(replace(model, graph=graph), [feeds])


def pair(alignment: Alignment, divergence: Divergence) -> tuple[Example, Example] | None:
    """Returns the nodes of both models that show a difference, or None if a side has none that the engine runs."""
    first, second = alignment.first.trace, alignment.second
    if divergence.counterpart not in first.makers or divergence.value not in second.makers:
        return None
    a, b = _Piece(first, divergence.counterpart), _Piece(second, divergence.value)
    for _ in range(_MOST_WIDENINGS):
        same = {match.name for match in map(alignment.matches.get, b.inputs) if match and match.is_same}
        # What has no equal in the other model has to be followed anyway. Otherwise the piece that began later is.
        own = [name for name in b.unshared(a) if not (name in alignment.matches and alignment.matches[name].is_same)]
        latest = max(map(alignment.first.place, same), default=-1)
        theirs = [name for name in a.unshared(b) if alignment.first.place(name) > latest or not b.unshared(a)]
        if theirs and not own:
            a.follow(theirs[0])
        elif own := own or b.unshared(a):
            b.follow(own[0])
        else:
            break
    shared = [key for key in dict.fromkeys(a.inputs.values()) if key in b.inputs.values()]
    shapes = [getattr(piece.trace.store.plain(piece.output), "shape", ()) for piece in (a, b)]
    is_reshaped = shapes[0] != shapes[1] and np.prod(shapes[0]) == np.prod(shapes[1])
    is_inner = divergence.value not in second.model.graph.outputs
    try:
        return a.example(shared, None), b.example(shared, shapes[0] if is_reshaped and is_inner else None)
    except (InvalidModel, UnsupportedModel):
        return None
