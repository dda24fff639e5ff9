"""Says whether two models compute the same."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from ...engine.errors import InvalidModel
from ...engine.evaluate import check_feeds
from ...engine.example import Example
from ...engine.ir.dtypes import FLOATS, INTEGERS, NAMES
from ...engine.ir.graph import Graph, TensorType
from ...engine.numerics.tensor import Feeds, Plain
from ...engine.trace.trace import ModelRunner, Trace
from ..errors import BadInput
from ..models.inputs import Given, given_inputs
from ..models.random_inputs import RandomInputs
from ..reporting.difference import Difference, NodeError, OutputPair, Place
from ..text import count
from . import divergence
from .alignment import Alignment
from .distance import error, is_numeric, is_same, largest_gap
from .value_index import ValueIndex

_SMALL_MODEL = 2**22
_OTHER_SCALES = (30.0, 1 / 30)
"""Of the made-up floats of a small model, so that a clip or an epsilon shows."""


def _paired(first: Sequence[str], second: Sequence[str]) -> dict[str, str]:
    """By the second model's name. Those that have no namesake go by position."""
    rest = iter(name for name in first if name not in second)
    pairs = {name: name if name in first else next(rest, "") for name in second}
    return {own: other for own, other in pairs.items() if other}


def _fed(graph: Graph) -> list[str]:
    return [name for name in graph.inputs if name not in graph.initializers]


def _converted(plain: Plain, declared: object) -> Plain:
    """A copy may take its inputs in another precision."""
    if is_numeric(plain) and isinstance(declared, TensorType) and declared.dtype is not None:
        with np.errstate(all="ignore"):
            is_kin = any({plain.dtype, declared.dtype} <= kind for kind in (FLOATS, INTEGERS))
            return plain.astype(declared.dtype, copy=False) if is_kin else plain
    return plain


def _described(plain: Plain) -> str:
    if isinstance(plain, np.ndarray):
        return f"{NAMES[plain.dtype]}{list(plain.shape)}"
    return "nothing" if plain is None else f"a sequence of {len(plain)}"


class Comparison:
    def __init__(
        self, first: Example, second: Example, scratch: Path, borrow: ModelRunner, tick: Callable[[], None]
    ) -> None:
        self._first, self._second, self._scratch, self._borrow, self._tick = first, second, scratch, borrow, tick
        a, b = first.model.graph, second.model.graph
        self._inputs, self._outputs = _paired(_fed(a), _fed(b)), _paired(list(a.outputs), list(b.outputs))
        if lone := [name for name in _fed(b) if name not in self._inputs]:
            raise BadInput(f"the second model takes {', '.join(lone)}, and the first has no such input")
        self.pair: tuple[Example, Example] | None = None

    def run(self, given: Given, result: Difference) -> None:
        for feeds in self._feeds(given, result):
            alignment = self._aligned(feeds)
            result.runs += 1
            self._judge(alignment, result)
            if not result.is_same or alignment.second.elements(alignment.second.judged) > _SMALL_MODEL:
                return

    def _feeds(self, given: Given, result: Difference) -> Iterator[Feeds]:
        model, second = self._first.model, self._second.model.graph
        feeds, lengths = given_inputs(model.graph, given.inputs, given.dims)
        # The second model may fix a length that the first leaves open.
        for own, other in self._inputs.items():
            dims = (
                getattr(graph.inputs[name], "dims", None) or () for graph, name in ((model.graph, other), (second, own))
            )
            lengths = {str(a): b for a, b in zip(*dims) if isinstance(b, int) and not isinstance(a, int)} | lengths
        random_inputs = RandomInputs(model, feeds, lengths)
        result.made_up = random_inputs.names
        yield (feeds := random_inputs.first())
        floats = [name for name in random_inputs.names if is_numeric(feeds[name]) and feeds[name].dtype in FLOATS]
        for scale in _OTHER_SCALES if floats else ():
            scaled = feeds | {name: np.asarray(feeds[name] * scale).astype(feeds[name].dtype) for name in floats}
            # The first model may be undefined on these.
            with suppress(BadInput):
                self._traced(scaled)
                yield scaled

    def _traced(self, feeds: Feeds) -> Trace:
        trace = Trace(self._first, feeds, self._scratch, is_shaken=False)
        for _ in trace.steps(self._borrow, self._tick):
            pass
        return trace

    def _beside(self, first: ValueIndex) -> Alignment:
        graph = self._second.model.graph
        feeds = {own: _converted(first.trace.feeds[other], graph.inputs[own]) for own, other in self._inputs.items()}
        try:
            check_feeds(graph, feeds)
        except InvalidModel as error:
            raise BadInput(f"the second model does not take the inputs of the first: {error}") from None
        return Alignment(first, Trace(self._second, feeds, self._scratch, is_shaken=False), self._inputs)

    def _aligned(self, feeds: Feeds) -> Alignment:
        alignment = self._beside(ValueIndex(self._traced(feeds)))
        alignment.walk(self._borrow, self._tick)
        for trace in (alignment.first.trace, alignment.second):
            if lost := [name for name in trace.model.graph.outputs if name not in trace.store]:
                node, why = next(iter(trace.not_judged.items()))
                raise BadInput(f"neither opdiff nor onnxruntime computes {node}, which {lost[0]!r} needs: {why}")
        return alignment

    def _judge(self, alignment: Alignment, result: Difference) -> None:
        first, second = alignment.first.trace, alignment.second
        result.outputs = list(self._output_pairs(alignment))
        result.borrowed = sorted({node.op for trace in (first, second) for node in trace.not_judged})
        differing = {
            each.second: each.first for each in result.outputs if not each.is_same and each.first and each.second
        }
        if not (found := divergence.find(alignment, differing)):
            return
        result.parting = _place(alignment, found)
        self.pair = divergence.pair(alignment, found)
        added = self._beside(alignment.first).added_errors(alignment, self._borrow, self._tick)
        result.nodes = list(_node_errors(alignment, added))

    def _output_pairs(self, alignment: Alignment) -> Iterator[OutputPair]:
        first, second = alignment.first.trace, alignment.second
        for own, other in self._outputs.items():
            a, b = first.store.plain(other), second.store.plain(own)
            detail = f"{_described(a)} against {_described(b)}" * (_described(a) != _described(b))
            yield OutputPair(other, own, is_same(a, b), largest_gap(a, b), error(a, b), detail)
        for name in (each for each in first.model.graph.outputs if each not in self._outputs.values()):
            yield OutputPair(name, "", False, detail="the second model lacks it")
        for name in (each for each in second.model.graph.outputs if each not in self._outputs):
            yield OutputPair("", name, False, detail="the first model lacks it")


def _place(alignment: Alignment, found: divergence.Divergence) -> Place:
    first, second, node = alignment.first.trace, alignment.second, found.node
    a, b = first.store.plain(found.counterpart), second.store.plain(found.value)
    distance = error(a, b)
    details = [f"{_described(a)} against {_described(b)}"] * (_described(a) != _described(b))
    details += [f"relative error {distance:.2g}" if distance else "these inputs do not show it"] * (distance < np.inf)
    for name, share in alignment.differing_weights(node) if node else ():
        size = second.store.size(name)
        details.append(f"its weight {name!r} differs in {round(share * size):,} of {count(size, 'element')}")
    other = first.makers.get(found.counterpart) or f"the value {found.counterpart!r}"
    return Place(str(other), str(node or f"the value {found.value!r}"), "; ".join(details))


def _node_errors(alignment: Alignment, added: Mapping[str, float]) -> Iterator[NodeError]:
    makers = alignment.second.makers
    for name, amount in added.items():
        match = alignment.matches[name]
        other = alignment.first.trace.makers.get(match.name) or f"the input {match.name!r}"
        yield NodeError(str(other), str(makers[name]), amount, 0.0 if match.is_same else match.error)
