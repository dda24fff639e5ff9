"""Runs the second model beside the first.

A value that equals one of the first model's, up to rounding, is replaced by it. So rounding never adds up, and the end
of a deep model is compared as sharply as its start.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...engine.errors import InvalidModel, UnsupportedModel
from ...engine.evaluate import evaluate_node
from ...engine.ir.dtypes import FLOATS, Array
from ...engine.ir.graph import Node
from ...engine.numerics.tensor import Tensor, Value
from ...engine.trace.trace import ModelRunner, Trace
from ..reducing.passes.sizes import is_setting
from .distance import digest, error, is_numeric, saturated, strays
from .reasons import reason
from .value_index import ValueIndex, operands

NEAR = 0.5
"""A relative error up to which two values are taken to mean the same."""
_MOST_BRIDGED = 32
_CHANGE_TYPE = ("Cast", "DequantizeLinear")


@dataclass(frozen=True)
class Match:
    """The first model's counterpart of a value of the second."""

    name: str
    error: float
    is_same: bool


class Alignment:
    def __init__(self, first: ValueIndex, second: Trace, inputs: Mapping[str, str]) -> None:
        """Takes two traces. `inputs` has the first model's name for each input of the second."""
        self.first, self.second, self._place = first, second, 0
        self.matches = {own: Match(other, 0.0, True) for own, other in inputs.items() if own in second.feeds}
        self.altered: dict[Node, str] = {}
        """The nodes with a weight that differs in a way that no other node can make up for, each with that weight."""

    def walk(self, borrow: ModelRunner, on_node: Callable[[], None]) -> None:
        for node in self._nodes(borrow, on_node):
            for name in (each for each in node.outputs if each in self.second.store):
                if match := self._counterpart(node, name):
                    self.matches[name] = match
                    self._place = self.first.place(match.name)
                    if match.is_same:
                        self._take(name, match.name)
            self._compare_weights(node)

    @cached_property
    def meant(self) -> dict[str, str]:
        """Returns the values that stand for their counterparts, unlike a product before its bias. Walk first."""
        best: dict[bytes, str] = {}
        for name, match in sorted(self.matches.items(), key=lambda item: item[1].error):
            best.setdefault(self.first.digests[match.name], name)
        return {
            name: match.name
            for name, match in self.matches.items()
            if name in self.second.makers and self.second.store.size(name) == self.first.trace.store.size(match.name)
            if name in (match.name, best[self.first.digests[match.name]]) or self.second.makers[name].op in _CHANGE_TYPE
        }

    def added_errors(
        self, plain: "Alignment", borrow: ModelRunner, on_node: Callable[[], None]
    ) -> dict[str, tuple[float, str]]:
        """Returns each value's own error and its reason. `plain` has walked the same model without corrections."""
        added = {}
        for node in self._nodes(borrow, on_node):
            for name in (each for each in node.outputs if each in plain.meant and each in self.second.store):
                theirs, own = self.first.trace.store.plain(plain.meant[name]), self.second.store.plain(name)
                if is_numeric(own) and own.dtype in FLOATS and own.size == np.size(theirs):
                    added[name] = error(theirs, own), reason(theirs, own, node)
                    self._take(name, plain.meant[name])
        return added

    def _nodes(self, borrow: ModelRunner, on_node: Callable[[], None]) -> Iterator[Node]:
        """Yields the nodes that an input bears on, each as soon as it is computed."""
        for node, _ in self.second.steps(borrow, on_node):
            if not self.second.constant.issuperset(filter(None, node.outputs)):
                yield node

    def _take(self, name: str, other: str) -> None:
        own = self.second.store.plain(name)
        if is_numeric(own) and self.matches.get(name) != Match(other, 0.0, True):
            with np.errstate(all="ignore"):
                theirs = self.first.trace.store.plain(other).reshape(own.shape).astype(own.dtype)
            self.second.store.put(name, Tensor.of(theirs))

    def twins(self, node: Node) -> list[Node]:
        """Returns the first model's nodes that read the same values."""
        matches = (self.matches.get(name) for name in operands(self.second, node))
        digests = [self.first.digests[each.name] if each and each.is_same else None for each in matches]
        return self.first.readers(digests, self._place)

    def _counterpart(self, node: Node, name: str) -> Match | None:
        first, own = self.first, self.second.store.plain(name)
        at, makers = node.outputs.index(name), first.trace.makers
        # What stands in the same place is its counterpart however far off it is.
        sure = [twin.outputs[at] for twin in self.twins(node) if twin.op == node.op and twin.outputs[at:]]
        sure = [each for each in (*sure, name) if each in first.digests]
        # A value that has gone wrong may equal another by chance, as when an overflow makes a residual vanish.
        is_namesake = name in sure and name in makers and makers[name].op == node.op and self._reads_wrong(node)
        if not is_namesake and (equal := first.by_digest.get(digest(own))):
            return Match(next((each for each in sure if first.digests[each] == first.digests[equal]), equal), 0.0, True)
        if not is_numeric(own):
            return None
        candidates = [name] if is_namesake else [*first.nearest(own, self._place), *reversed(sure)]
        distinct = {first.digests[each]: each for each in candidates}
        ranked = sorted((error(first.trace.store.plain(each), own), each) for each in distinct.values())
        for distance, other in ranked[:1]:
            theirs = first.trace.store.plain(other)
            if distance <= NEAR:
                return Match(other, distance, self._is_rounding(node, name, theirs))
            if is_numeric(theirs) and error(saturated(theirs, own.dtype), saturated(own, own.dtype)) <= NEAR:
                return Match(other, distance, False)
        alike = ((gap, each) for gap, each in ranked if each in sure and each in makers and makers[each].op == node.op)
        return next((Match(other, distance, False) for distance, other in alike), None)

    def _reads_wrong(self, node: Node) -> bool:
        """Whether it reads a value that differs from its namesake in the first model."""
        return any((m := self.matches.get(name)) and m.name == name and not m.is_same for name in node.reads)

    def _is_rounding(self, node: Node, name: str, theirs: Array) -> bool:
        own = self.second.store.plain(name)
        if not strays(theirs, own):
            return True
        # Twice, for the first model rounds too.
        return own.dtype == theirs.dtype and not strays(theirs, own, 2 * self._radius(node, name))

    def _radius(self, node: Node, name: str) -> Array | float:
        """Returns the radius that has built up since the last values that have a counterpart."""
        trace, taken = self.second, {node}

        def is_bridge(each: Node) -> bool:
            is_alone = self.matches.keys().isdisjoint(each.outputs) and trace.constant.isdisjoint(each.outputs)
            if is_alone and len(taken) < _MOST_BRIDGED:
                taken.add(each)
            return each in taken

        scope: dict[str, Value] = {}
        try:
            for each in trace.ancestors([name], is_bridge):
                scope |= {read: trace.store.value(read) for read in each.reads if read not in scope}
                scope.update(zip(each.outputs, evaluate_node(each, trace.model, scope)))
        except (InvalidModel, UnsupportedModel):
            return 0.0
        result = scope[name]
        return np.where(np.isfinite(result.radii), result.radii, 0.0) if isinstance(result, Tensor) else 0.0

    def differing_weights(self, node: Node) -> Iterator[tuple[str, float]]:
        """Returns the weights that differ from the counterpart's, each with the share of elements that do."""
        match, first = self.matches.get(node.outputs[0]), self.first.trace
        twin = first.makers.get(match.name) if match else None
        if not twin or twin.op != node.op or twin not in self.twins(node):
            return
        for own, other in zip(node.inputs, twin.inputs):
            if own in self.second.constant and other in first.constant:
                a, b = first.store.plain(other), self.second.store.plain(own)
                is_alike = is_numeric(a) and is_numeric(b) and (a.shape, a.dtype) == (b.shape, b.dtype)
                if is_alike and not is_setting(a) and not np.array_equal(a, b) and (count := strays(a, b, places=2)):
                    yield own, count / a.size

    def _compare_weights(self, node: Node) -> None:
        """Inputs reach few rows of a table, and a slight change fades. A scale that has moved changes most elements."""
        for name, share in self.differing_weights(node):
            if self.second.store.size(name) > 1 and (share < 0.5 or self.matches[node.outputs[0]].is_same):
                self.altered.setdefault(node, name)
