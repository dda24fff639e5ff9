"""Runs a model as a converter would have written it in less precision, had it been told to keep some nodes."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping

import numpy as np

from ..facts import facts
from ..ir.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOATS, INTEGERS, Array, DType, precision
from ..ir.graph import Node, element_type
from ..numerics.mode import values_only
from ..numerics.tensor import Feeds, Plain, from_plain, to_plain
from .blocks import evaluate_in_blocks
from .trace import Trace

Kept = Collection[Node]


def _computed(trace: Trace, node: Node, operands: Mapping[str, Plain]) -> Feeds:
    scope = {name: from_plain(operands[name], trace.store.types[name]) for name in node.reads}
    with values_only():
        results = evaluate_in_blocks(node, trace.model, scope)
    return {name: to_plain(result) for name, result in zip(node.outputs, results) if name}


def _dtype(trace: Trace, name: str) -> DType | None:
    return element_type(trace.store.types[name]).dtype if name in trace.store else None


class MixedPrecision(ABC):
    def __init__(self, original: Trace) -> None:
        self.original = original
        self.lowered: dict[Node, list[Node]] = {}
        """The nodes that lose precision unless they are kept, each with all that must be named to keep it."""
        self.spared: list[Node] = []
        """Those that the copy keeps already, and that have to stay so."""

    @abstractmethod
    def read(self, name: str, value: Plain, reader: Node | None, kept: Kept) -> Plain:
        """Returns what a node gets of a value, or without a node what the model's caller gets."""

    @abstractmethod
    def compute(self, node: Node, values: Mapping[str, Plain], kept: Kept) -> Feeds:
        """Returns the results of a node that is not kept."""

    def operands(self, node: Node, values: Mapping[str, Plain], kept: Kept) -> Feeds:
        """`values` has those that may differ from the original's."""
        return {name: self.read(name, self._value(name, values), node, kept) for name in node.reads}

    def _value(self, name: str, values: Mapping[str, Plain]) -> Plain:
        return values[name] if name in values else self.original.store.plain(name)

    def outputs(self, kept: Kept) -> Feeds:
        trace, values = self.original, dict[str, Plain]()
        for at, node in enumerate(trace.model.graph.nodes):
            if node in self.lowered and node not in kept:
                values |= self.compute(node, values, kept)
            elif any(name in values or _dtype(trace, name) in FLOATS for name in node.reads):
                values |= _computed(trace, node, self.operands(node, values, kept))
            for name in (each for each in node.reads if each not in trace.model.graph.outputs):
                if self.last_use(name) <= at:
                    values.pop(name, None)
        return {name: self.read(name, self._value(name, values), None, kept) for name in trace.model.graph.outputs}

    def last_use(self, name: str) -> int:
        return self.original.last_read[name]

    def alone(self, node: Node) -> Feeds:
        """Returns the results of a node when it is the only one that is not kept."""
        others = self.lowered.keys() - {node}
        return {name: self.read(name, each, None, others) for name, each in self.compute(node, {}, others).items()}


class Halved(MixedPrecision):
    """In 16 bits. A value that one kept node hands to another stays float32."""

    def __init__(self, original: Trace, dtype: DType, narrow_outputs: Collection[str]) -> None:
        super().__init__(original)
        self._dtype, self._narrow_outputs, self._weights = dtype, narrow_outputs, dict[str, Array]()
        for node in (each for each in original.model.graph.nodes if not facts(each.op).ignores_rounding):
            if any(_dtype(original, name) == FLOAT32 for name in (*node.reads, *node.outputs)):
                self.lowered[node] = [node]

    def _rounded(self, value: Plain, *, clamps: bool = False) -> Plain:
        """Converters keep a constant finite, and keep it from becoming zero."""
        if not isinstance(value, np.ndarray) or value.dtype != FLOAT32:
            return value
        with np.errstate(all="ignore"):
            if clamps:
                _, least, largest = precision(self._dtype)
                value = np.where(np.isfinite(value), np.sign(value) * np.clip(np.abs(value), least, largest), value)
            return np.asarray(value).astype(self._dtype).astype(FLOAT32)

    def read(self, name: str, value: Plain, reader: Node | None, kept: Kept) -> Plain:
        if reader and name in self.original.constant and name not in self.original.makers:
            if all(each in kept or each not in self.lowered for each in self.original.readers[name]):
                return value
            if name not in self._weights:
                self._weights[name] = self._rounded(value, clamps=True)
            return self._weights[name]
        is_narrow = reader in self.lowered and reader not in kept if reader else name in self._narrow_outputs
        return self._rounded(value) if is_narrow else value

    def compute(self, node: Node, values: Mapping[str, Plain], kept: Kept) -> Feeds:
        results = _computed(self.original, node, self.operands(node, values, kept))
        clamps = node.op in ("Constant", "ConstantOfShape")
        return {name: self._rounded(each, clamps=clamps) for name, each in results.items()}


class Quantized(MixedPrecision):
    """With the scales and the weights of a quantized copy, which has to have the original's names for its values."""

    def __init__(self, original: Trace, copy: Trace) -> None:
        super().__init__(original)
        self._copy, self._pairs = copy, dict[str, tuple[Node, Node]]()
        for back in (each for each in copy.judged if each.op == "DequantizeLinear"):
            there = copy.makers.get(back.inputs[0])
            if there and there.op == "QuantizeLinear" and there.inputs[0] not in copy.constant:
                name = there.inputs[0] if there.inputs[0] in original.store else back.outputs[0]
                self._pairs[name] = there, back
        self._paired = {node for pair in self._pairs.values() for node in pair}
        self._shared = {name for name in original.store.types if name in copy.store and name not in copy.constant}
        self._bodies: dict[Node, list[Node]] = {}
        self._asking: dict[str, list[Node]] = {name: [] for name in self._pairs}
        """The nodes for whose sake a value is quantized."""
        self._moved_from: dict[str, str] = {}
        self._last_use: dict[str, int] = dict(original.last_read)
        for node in (each for each in original.judged if not self._shared.isdisjoint(each.outputs)):
            self._add(node)
        kinds = {node.op for node in self.lowered if not self._moved_from.keys() & set(node.outputs)}
        named = {each for nodes in self.lowered.values() for each in nodes}
        others = (node for node in original.judged if node.op in kinds and node not in named)
        self.spared = [n for n in others if n.outputs[0] in self._shared and _dtype(original, n.outputs[0]) in FLOATS]

    def _body(self, trace: Trace, node: Node) -> list[Node]:
        """Returns the nodes that compute this node's results from values that both models have."""
        names = self._shared.intersection(node.outputs)
        return trace.ancestors(names, lambda each: self._shared.intersection(each.outputs) <= names)

    def _add(self, node: Node) -> None:
        own, theirs = self._body(self.original, node), self._body(self._copy, node)
        reads = {name for each in own for name in each.reads if name in self._shared}
        floats = [name for name in (*reads, *node.outputs) if _dtype(self.original, name) in FLOATS]
        is_asking = bool(floats) and node.outputs[0] in floats and all(name in self._pairs for name in floats)
        scales = {self._copy.store.plain(self._pairs[name][0].inputs[1]).tobytes() for name in floats if is_asking}
        if len(floats) == 2 and len(scales) == 1 and len(own) == len(self._copy_of(theirs)):
            # A node that only moves data is quantized if its input is, and asks for nothing itself.
            self._moved_from[floats[1]] = floats[0]
        elif is_asking:
            for name in floats:
                self._asking[name].append(node)
        if is_asking or [each.op for each in own] != [each.op for each in self._copy_of(theirs)]:
            self.lowered[node] = [each for each in own if self.original.constant.isdisjoint(each.outputs)]
            self._bodies[node] = [each for each in theirs if self._copy.constant.isdisjoint(each.outputs)]
            for name in self._shared.intersection(name for each in theirs for name in each.reads):
                self._last_use[name] = max(self._last_use.get(name, 0), self.original.places[node])

    def _copy_of(self, body: list[Node]) -> list[Node]:
        return [node for node in body if node not in self._paired]

    def last_use(self, name: str) -> int:
        return self._last_use[name]

    def _is_quantized(self, name: str, kept: Kept) -> bool:
        if any(node not in kept for node in self._asking.get(name, ())):
            return True
        source = self._moved_from.get(name)
        return bool(source and self.original.makers[name] not in kept and self._is_quantized(source, kept))

    def read(self, name: str, value: Plain, reader: Node | None, kept: Kept) -> Plain:
        for node in self._pairs[name] if self._is_quantized(name, kept) else ():
            operands = {each: self._copy.store.plain(each) for each in node.reads[1:]} | {node.inputs[0]: value}
            [value] = _computed(self._copy, node, operands).values()
        return value

    def compute(self, node: Node, values: Mapping[str, Plain], kept: Kept) -> Feeds:
        made: Feeds = {}
        for each in self._bodies[node]:
            for name in (name for name in each.reads if name not in made):
                is_shared = name in self._shared
                made[name] = (
                    self.read(name, self._value(name, values), node, kept)
                    if is_shared
                    else self._copy.store.plain(name)
                )
            # Whether a value is quantized is decided where it is read.
            made |= (
                {each.outputs[0]: made[each.inputs[0]]} if each in self._paired else _computed(self._copy, each, made)
            )
        return {name: made[name] for name in node.outputs if name in made}


def mixed_precision(original: Trace, copy: Trace) -> MixedPrecision | None:
    """Returns None unless the copy is the original in less precision."""

    def elements(trace: Trace, dtypes: Collection[DType]) -> int:
        return sum(trace.store.size(name) for name in trace.store.types if _dtype(trace, name) in dtypes)

    narrow = [dtype for dtype in INTEGERS | FLOATS if dtype.itemsize == 1]
    if elements(copy, narrow) > elements(original, narrow):
        return Quantized(original, copy)
    for dtype in (each for each in (FLOAT16, BFLOAT16) if elements(copy, [each]) > elements(original, [each])):
        return Halved(original, dtype, [name for name in original.model.graph.outputs if _dtype(copy, name) == dtype])
    return None
