"""Says whether two models compute the same."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ...engine.errors import InvalidModel
from ...engine.evaluate import check_feeds
from ...engine.example import Example
from ...engine.ir.dtypes import FLOATS, INTEGERS, NAMES
from ...engine.ir.graph import Graph, TensorType
from ...engine.numerics.tensor import Feeds, Plain
from ...engine.trace.mixed_precision import mixed_precision
from ...engine.trace.sensitivity import largest_magnitude
from ...engine.trace.trace import CannotTrace, Trace, UndefinedInputs
from ...generators.model_inputs import RandomInputs
from ..errors import BadInput
from ..judging.runner import Runner
from ..models.inputs import Given, given_inputs
from ..models.limit import Limit
from ..models.tracing import borrowed
from ..reporting.difference import Difference, NodeError, OutputPair, Place
from ..text import count
from . import divergence
from .advice import Advice
from .alignment import Alignment
from .distance import error, is_numeric, is_same, is_within, largest_gap
from .reasons import reason
from .value_index import ValueIndex

_LEAST_SETS, _MOST_SETS, _ELEMENTS_OF_MORE_SETS = 3, 16, 2**24
_OTHER_SCALES = {3: 30.0, 4: 1 / 30}
"""By set: a factor on its made-up floats, so that a clip or an epsilon shows."""
_NOTICEABLE = 0.01
"""Without a limit, an error matters if it moves an output by this much, or by a tenth of what the models differ by."""


def _paired(first: Sequence[str], second: Sequence[str]) -> dict[str, str]:
    """Maps the second model's names to the first's. Those that have no namesake are paired by position."""
    rest = iter(name for name in first if name not in second)
    pairs = {name: name if name in first else next(rest, "") for name in second}
    return {own: other for own, other in pairs.items() if other}


def _fed(graph: Graph) -> list[str]:
    return [name for name in graph.inputs if name not in graph.initializers]


def _converted(plain: Plain, declared: object) -> Plain:
    """Returns the inputs in the dtypes of a copy, which may take them in another precision."""
    if is_numeric(plain) and isinstance(declared, TensorType) and declared.dtype is not None:
        with np.errstate(all="ignore"):
            is_kin = any({plain.dtype, declared.dtype} <= kind for kind in (FLOATS, INTEGERS))
            return plain.astype(declared.dtype, copy=False) if is_kin else plain
    return plain


def _described(plain: Plain) -> str:
    if isinstance(plain, np.ndarray):
        return f"{NAMES[plain.dtype]}{list(plain.shape)}"
    return "nothing" if plain is None else f"a sequence of {len(plain)}"


def _types(a: Plain, b: Plain) -> str:
    return f"{_described(a)} against {_described(b)}" if _described(a) != _described(b) else ""


class Comparison:
    def __init__(
        self,
        first: Example,
        second: Example,
        limit: Limit | None,
        scratch: Path,
        runner: Runner,
        tick: Callable[[], None],
    ) -> None:
        self._first, self._second, self._limit, self._scratch = first, second, limit, scratch
        self._runner, self._borrow, self._tick = runner, partial(borrowed, runner), tick
        a, b = first.model.graph, second.model.graph
        self._inputs, self._outputs = _paired(_fed(a), _fed(b)), _paired(list(a.outputs), list(b.outputs))
        self._inputs = {name: name for name in b.inputs if name in a.inputs} | self._inputs
        if lone := [name for name in _fed(b) if name not in self._inputs]:
            raise BadInput(f"the second model takes {', '.join(lone)}, and the first has no such input")
        self.pair: tuple[Example, Example] | None = None

    def run(self, given: Given, result: Difference) -> None:
        traces, passed = self._traces(given, result), list[Trace]()
        for first in traces:
            result.runs += 1
            try:
                alignment = self._aligned(first)
            except UndefinedInputs as cause:
                result.outputs = [OutputPair(b, a, False, detail=str(cause)) for a, b in self._outputs.items()]
                return
            self._judge(alignment, result)
            if not result.is_same:
                break
            passed.append(first)
        if result.divergence and (mixture := mixed_precision(first, alignment.second)):
            advice = Advice(alignment.second, self._outputs, self._limit, result)
            advice.give(mixture, islice(chain(passed, traces), _LEAST_SETS - 1), self._runner, self._tick)

    def _traces(self, given: Given, result: Difference) -> Iterator[Trace]:
        """Yields the first model's run on each set of inputs."""
        model, second = self._first.model, self._second.model.graph
        feeds, lengths = given_inputs(model.graph, given.inputs, given.dims)
        for name in (each for each in feeds if each not in self._inputs.values()):
            result.notes.append(f"The second model has no input {name!r}, so only the first gets it.")
        # The second model may fix a length that the first leaves open.
        for own, other in self._inputs.items():
            dims = (
                getattr(graph.inputs[name], "dims", None) or () for graph, name in ((model.graph, other), (second, own))
            )
            lengths = {str(a): b for a, b in zip(*dims) if isinstance(b, int) and not isinstance(a, int)} | lengths
        random_inputs = RandomInputs(model, feeds, lengths)
        result.made_up = random_inputs.names
        yield (trace := self._traced(random_inputs.first()))
        sets = min(max(_ELEMENTS_OF_MORE_SETS // max(trace.elements(trace.judged), 1), _LEAST_SETS), _MOST_SETS)
        for number in range(1, sets if random_inputs.names else 0):
            feeds = random_inputs.another()
            # A copy in less precision is made for the usual range of its inputs.
            for name in random_inputs.names if number in _OTHER_SCALES and not self._limit else ():
                if is_numeric(feeds[name]) and feeds[name].dtype in FLOATS:
                    feeds[name] = np.asarray(feeds[name] * _OTHER_SCALES[number]).astype(feeds[name].dtype)
            with suppress(CannotTrace):
                yield self._traced(feeds)

    def _traced(self, feeds: Feeds, taken: Feeds | None = None) -> Trace:
        return Trace(self._first, feeds, self._scratch, has_bounds=False, taken=taken).run(self._borrow, self._tick)

    def _beside(self, first: ValueIndex) -> Alignment:
        graph, given = self._second.model.graph, first.trace.feeds
        feeds = {own: _converted(given[name], graph.inputs[own]) for own, name in self._inputs.items() if name in given}
        try:
            check_feeds(graph, feeds)
        except InvalidModel as error:
            raise BadInput(f"the second model does not take the inputs of the first: {error}") from None
        return Alignment(first, Trace(self._second, feeds, self._scratch, has_bounds=False), self._inputs)

    def _aligned(self, first: Trace) -> Alignment:
        alignment = self._beside(ValueIndex(first))
        alignment.walk(self._borrow, self._tick)
        for trace in (first, alignment.second):
            if lost := [name for name in trace.model.graph.outputs if name not in trace.store]:
                node, why = next(iter(trace.not_judged.items()))
                raise BadInput(f"neither opdiff nor onnxruntime computes {node}, which {lost[0]!r} needs: {why}")
        return alignment

    def _judge(self, alignment: Alignment, result: Difference) -> None:
        first, second = alignment.first.trace, alignment.second
        pairs = list(self._output_pairs(first, second))
        # Each output shows the set of inputs on which it came off worst.
        result.outputs = [
            max(both, key=lambda each: (not each.is_same, each.relative_gap or 0.0))
            for both in zip(pairs, result.outputs or pairs)
        ]
        result.borrowed = sorted({node.op for trace in (first, second) for node in trace.not_judged})
        differing = {each.second: each.first for each in pairs if not each.is_same and each.first and each.second}
        if self._limit and not differing:
            return
        if not (found := divergence.find(alignment, differing, partial(self._matters, alignment, differing))):
            return
        result.divergence = _place(alignment, found)
        self.pair = divergence.pair(alignment, found)
        added = self._beside(alignment.first).added_errors(alignment, self._borrow, self._tick)
        result.nodes = list(_node_errors(alignment, added))

    def _matters(self, alignment: Alignment, outputs: Mapping[str, str], taken: Feeds) -> bool:
        """Whether the first model's outputs go wrong if it goes on from these values of the second."""
        first, second = alignment.first.trace.store, alignment.second.store
        try:
            moved = self._traced(alignment.first.trace.feeds, taken).store
        except CannotTrace:
            return True
        for own, name in outputs.items():
            a, b = first.plain(name), moved.plain(name) if name in moved else None
            least = min(_NOTICEABLE, error(a, second.plain(own)) / 10)
            if not is_within(a, b, self._limit) if self._limit else error(a, b) >= least:
                return True
        return False

    def _output_pairs(self, first: Trace, second: Trace) -> Iterator[OutputPair]:
        for own, other in self._outputs.items():
            a, b, value = first.store.plain(other), second.store.plain(own), first.store.value(other)
            gap, scale = largest_gap(a, b), largest_magnitude(value)
            is_good = is_within(a, b, self._limit) if self._limit else is_same(a, b)
            bound, share = self._limit.bound(value) if self._limit else None, gap / scale if gap and scale else gap
            yield OutputPair(other, own, is_good, gap, error(a, b), _types(a, b), share, bound)
        for name in (each for each in first.model.graph.outputs if each not in self._outputs.values()):
            yield OutputPair(name, "", False, detail="the second model lacks it")
        for name in (each for each in second.model.graph.outputs if each not in self._outputs):
            yield OutputPair("", name, False, detail="the first model lacks it")


def _place(alignment: Alignment, found: divergence.Divergence) -> Place:
    first, second, node = alignment.first.trace, alignment.second, found.node
    a, b = first.store.plain(found.counterpart), second.store.plain(found.value)
    why, distance = reason(a, b, node), error(a, b)
    details = [why or _types(a, b)]
    if distance < np.inf:
        details.append(f"relative error {distance:.2g}" if distance else "these inputs do not show it")
    for name, share in alignment.differing_weights(node) if node else ():
        size = second.store.size(name)
        details.append(f"its weight {name!r} differs in {round(share * size):,} of {count(size, 'element')}")
    if why and node and {each.op for each in (node, *second.readers.get(found.value, ()))} == {"Cast"}:
        details.append("the next node casts it back, and such pairs of Casts should be removed")
    other = first.makers.get(found.counterpart) or f"the value {found.counterpart!r}"
    return Place(str(other), str(node or f"the value {found.value!r}"), "; ".join(filter(None, details)))


def _node_errors(alignment: Alignment, added: Mapping[str, tuple[float, str]]) -> Iterator[NodeError]:
    makers = alignment.second.makers
    for name, (amount, why) in added.items():
        match = alignment.matches[name]
        other = alignment.first.trace.makers.get(match.name) or f"the input {match.name!r}"
        yield NodeError(str(other), str(makers[name]), amount, 0.0 if match.is_same else match.error, why)
