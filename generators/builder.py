"""Grows a graph forward. Each node runs as it is added, so later nodes can rely on real shapes and contents."""

from __future__ import annotations

import copy
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeAlias

import numpy as np
from onnx import AttributeProto

from ..engine.errors import InvalidModel, UnsupportedModel
from ..engine.evaluate import evaluate_node
from ..engine.example import Example, complete, declared_type
from ..engine.ir import dtypes
from ..engine.ir.dims import symbol
from ..engine.ir.dtypes import FLOAT32, INT64, Array, DType
from ..engine.ir.graph import DEFAULT_DIALECT, ML_DOMAIN, Graph, Model, Node, TensorType, ValueType, domain_of
from ..engine.ir.signatures import Signature
from ..engine.numerics.tensor import Feeds, Tensor, Value, to_plain
from ..engine.registry import OPERATORS, lookup
from .contents import Need, contents, meets
from .draws import Draws, Pick
from .scope import Scope, data_of

LARGEST_TENSOR = 2**17
_USUAL_ML_OPSET = 3
Source: TypeAlias = Literal["input", "initializer", "node", "constant"]
"""Where an operand comes from. "node" is a node's output; "constant" is an initializer or a Constant node."""


class DoesNotFit(Exception):
    """What a generator set out to build has no valid form here. The caller draws something else."""


@dataclass(frozen=True, slots=True, eq=False)
class Ref:
    """A value of the graph under construction."""

    name: str
    value: Value

    @property
    def tensor(self) -> Tensor:
        assert isinstance(self.value, Tensor)
        return self.value

    @property
    def dtype(self) -> DType:
        return self.tensor.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tensor.shape

    @property
    def rank(self) -> int:
        return self.tensor.rank


class GraphBuilder(Draws):
    def __init__(self, pick: Pick, scope: Scope, focus: str) -> None:
        super().__init__(pick)
        self.scope = scope
        self.focus = focus
        """An operator that the finished model must hold."""
        self.opset, self.ml_opset = scope.max_opset, _USUAL_ML_OPSET
        self.dialect = DEFAULT_DIALECT
        self.max_nodes, self.largest = scope.max_nodes, LARGEST_TENSOR
        self.nodes: list[Node] = []
        self.refs: list[Ref] = []
        self.inputs: dict[str, ValueType] = {}
        self.feeds: Feeds = {}
        self.initializers: dict[str, Array] = {}
        self.values: dict[str, Value] = {}
        self.drawn: list[tuple[Array, Need]] = []
        """Contents that might as well be others that meet the need."""
        self._prefix, self._has_constants = "", False
        self._subgraph_numbers = itertools.count()

    @property
    def room(self) -> int:
        """How many more nodes fit."""
        return self.max_nodes - len(self.nodes)

    @property
    def _opsets(self) -> dict[str, int]:
        return {"": self.opset, ML_DOMAIN: self.ml_opset}

    def signature_of(self, op: str) -> Signature:
        try:
            return lookup(op, self._opsets.get(domain_of(op), 1), self.dialect)[1]
        except (InvalidModel, UnsupportedModel) as error:
            raise DoesNotFit(str(error)) from None

    def _name(self, kind: str, offset: int = 0) -> str:
        return f"{self._prefix}{kind}{len(self.values) + offset}"

    def _keep(self, name: str, value: Value) -> Ref:
        self.values[name] = value
        self.refs.append(Ref(name, value))
        return self.refs[-1]

    def given(self, array: Any, source: Source | None = None, dims: Sequence[int | str] | None = None) -> Ref:
        """A new operand with these contents; plain Python numbers become int64 or float32.

        Naming a dim in `dims` makes it an input with that symbolic dim.
        """
        if not isinstance(array, np.ndarray | np.generic):
            array = np.asarray(array, FLOAT32 if np.size(array) and np.asarray(array).dtype.kind == "f" else INT64)
        array = np.asarray(array)
        if source is None and dims is None and self._has_constants:
            source = "initializer"
        elif source is None and dims is None:
            source = self.choice(("input", "input", "input", "initializer", "constant", "node"))
        spare_node = self.room > 2
        if source == "constant" and spare_node and self.chance(0.3) and self.takes("Constant", array.dtype):
            return self.add("Constant", value=array)
        if source == "node" and spare_node and self.chance(0.4) and (result := self._passed_on(array)):
            return result
        if source in ("initializer", "constant") or self._prefix:
            self.initializers[name := self._name("c")] = array
        else:
            declared = tuple(symbol(dim) if isinstance(dim, str) else dim for dim in dims or array.shape)
            self.inputs[name := self._name("x")] = TensorType(array.dtype, declared)
            self.feeds[name] = array
        return self._keep(name, Tensor.of(array))

    def _passed_on(self, array: Array) -> Ref | None:
        """From a node that leaves the elements as they are."""
        op = self.choice(("Identity", "Reshape")) if array.size else "Identity"
        if not self.takes(op, array.dtype):
            return None
        x = self.given(array if op == "Identity" else array.reshape(-1, 1), self.choice(("input", "initializer")))
        return self.add(op, x, *([self.given(list(array.shape), "initializer")] if op == "Reshape" else []))

    def fed(self, value: Value) -> Ref:
        """A new graph input of any type, such as a sequence or an optional."""
        if self._prefix:
            raise DoesNotFit("a subgraph takes no further input")
        self.inputs[name := self._name("x")] = declared_type([value])
        self.feeds[name] = to_plain(value)
        return self._keep(name, value)

    def takes(self, op: str, dtype: DType) -> bool:
        declared = self.signature_of(op)
        is_wanted = op not in self.scope.excluded and not self.scope.avoids(op, declared.version, dtype)
        return is_wanted and dtype in declared.dtypes[declared.output(0).type]

    def fresh(
        self,
        dtype: DType,
        shape: Sequence[int],
        need: Need = "any",
        source: Source | None = None,
        dims: Sequence[int | str] | None = None,
    ) -> Ref:
        """A new operand with drawn contents."""
        if math.prod(shape) > self.largest:
            raise DoesNotFit("too large")
        array = contents(self, dtype, tuple(shape), need)
        self.drawn.append((array, need))
        return self.given(array, source, dims)

    def tensor(self, dtype: DType, shape: Sequence[int], need: Need = "any") -> Ref:
        """An operand of exactly this type: now and then one that exists, otherwise a new one."""
        fitting = self.existing(lambda ref: ref.dtype == dtype and ref.shape == tuple(shape), need)
        return (
            self.choice(fitting)
            if fitting and self.chance(0.3 if self.nodes else 0.05)
            else self.fresh(dtype, shape, need)
        )

    def existing(self, fits: Callable[[Ref], bool], need: Need = "any") -> list[Ref]:
        """The tensors so far that fit, newest first."""
        tensors = (ref for ref in reversed(self.refs) if isinstance(ref.value, Tensor))
        return [ref for ref in tensors if fits(ref) and meets(ref.tensor.value, need)]

    def add(self, op: str, *inputs: Ref | None, **named: Any) -> Ref:
        """Adds a node with one output.

        A keyword is an attribute, or an input if that is what the operator's version calls it. A list or number given
        for an input becomes a new operand. None leaves either out.
        """
        return self.add_many(op, 1, *inputs, **named)[0]

    def add_many(self, op: str, outputs: int | Sequence[bool], *inputs: Ref | None, **named: Any) -> list[Ref]:
        """`add` for a number of outputs, or for those that a list of flags asks for. Returns those alone."""
        declared = self.signature_of(op)
        operands, attributes = self.sorted_arguments(op, declared, list(inputs), named)
        wanted = [True] * outputs if isinstance(outputs, int) else list(outputs)
        names = [self._name("v", sum(wanted[:at])) if flag else "" for at, flag in enumerate(wanted)]
        node = Node(op, self._trimmed([ref.name if ref else "" for ref in operands]), self._trimmed(names), attributes)
        if op in self.scope.excluded or self.room < 1:
            raise DoesNotFit(f"no place for {op}")
        results = evaluate_node(node, _setting_for(self.opset, self.ml_opset, self.dialect), self.values, self.largest)
        if self.scope.avoided:
            data = data_of(op, [*(ref.value for ref in operands if ref), *results])
            if self.scope.avoids(op, declared.version, data.dtype if data else None):
                raise DoesNotFit(f"{op} is avoided in this form")
        self.nodes.append(node)
        return [self._keep(name, value) for name, value in zip(node.outputs, results) if name]

    def _trimmed(self, names: list[str]) -> tuple[str, ...]:
        """Trailing optional inputs and outputs are mostly omitted, and sometimes given an empty name."""
        if names and not names[-1] and not self.chance(0.15):
            while names and not names[-1]:
                names.pop()
        return tuple(names)

    def sorted_arguments(
        self, op: str, declared: Signature, operands: list[Ref | None], named: Mapping[str, Any]
    ) -> tuple[list[Ref | None], dict[str, Any]]:
        """Returns a node's operands by position, and its attributes."""
        attributes = {}
        positions = {parameter.name: at for at, parameter in enumerate(declared.inputs)}
        for name, value in named.items():
            if name in declared.attributes:
                if value is not None:
                    attributes[name] = _attribute_value(value, declared.attributes[name].kind)
            elif name in positions:
                operands += [None] * (positions[name] + 1 - len(operands))
                operands[positions[name]] = value if value is None or isinstance(value, Ref) else self.setting(value)
            elif value is not None:
                raise DoesNotFit(f"{op} has no {name} in opset {self.opset}")
        while len(operands) > len(declared.inputs) and operands[-1] is None:
            operands.pop()
        return operands, attributes

    def setting(self, array: Any) -> Ref:
        """A new operand that configures a node, such as its axes: as in real models, it is mostly constant."""
        sources: tuple[Source, ...] = ("input", "constant", "constant", "initializer", "node")
        return self.given(array, "initializer" if self._has_constants else self.choice(sources))

    @contextmanager
    def with_constants(self, is_on: bool = True) -> Iterator[None]:
        """Within the block, a node's lesser operands are all initializers, as a rewrite mostly needs them to be."""
        before, self._has_constants = self._has_constants, is_on
        try:
            yield
        finally:
            self._has_constants = before

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Takes back whatever the block added, if it raises."""
        lists: tuple[list[Any], ...] = (self.nodes, self.refs)
        tables: tuple[dict[str, Any], ...] = (self.inputs, self.feeds, self.initializers, self.values)
        sizes = [len(each) for each in (*lists, *tables)]
        try:
            yield
        except Exception:
            for items, size in zip(lists, sizes):
                del items[size:]
            for table, size in zip(tables, sizes[len(lists) :]):
                for name in list(table)[size:]:
                    del table[name]
            raise

    def subgraph(self, inputs: Sequence[Value], build: Callable[..., Sequence[Ref]], *, static: bool = True) -> Graph:
        """A graph for an attribute. `build(builder, *refs)` returns its outputs, and may use this graph's values.

        `inputs` are the values of a first pass. Unless `static`, the dims of inputs and outputs are left blank.
        """
        inner = copy.copy(self)
        inner.nodes, inner.initializers, inner.refs, inner.values = [], {}, list(self.refs), dict(self.values)
        inner.max_nodes, inner._prefix = self.scope.max_nodes, f"g{next(self._subgraph_numbers)}_"
        refs = [inner._keep(inner._name("x"), value) for value in inputs]
        outputs: list[Ref] = []
        for ref in build(inner, *refs):
            own = any(ref.name in node.outputs for node in inner.nodes) and ref not in outputs
            outputs.append(ref if own else inner.add("Identity", ref))
        declared = [{ref.name: declared_type([ref.value], static) for ref in side} for side in (refs, outputs)]
        return Graph(tuple(inner.nodes), declared[0], declared[1], inner.initializers)

    def finish(self, outputs: Sequence[Ref] = (), later_steps: Sequence[Feeds] = ()) -> Example:
        """The outputs are those given and every result that no node reads. Later steps name the feeds that change."""
        read = {name for node in self.nodes for name in node.reads}
        unread = [name for node in self.nodes for name in node.outputs if name and name not in read]
        names = dict.fromkeys([*unread, *(ref.name for ref in outputs)], TensorType())
        inputs = {name: declared for name, declared in self.inputs.items() if name in read}
        initializers = {name: array for name, array in self.initializers.items() if name in read}
        model = Model(Graph(tuple(self.nodes), inputs, names, initializers), self._opsets, self.dialect)
        steps = [{name: changes.get(name, self.feeds[name]) for name in inputs} for changes in ({}, *later_steps)]
        return complete(model, steps, None if later_steps else [self.values], self.largest)


@cache
def _setting_for(opset: int, ml_opset: int, dialect: str) -> Model:
    """All that a node needs of its model: the opset of each domain."""
    return Model(
        Graph((), {}, {}), dict.fromkeys(map(domain_of, OPERATORS.ops()), 1) | {"": opset, ML_DOMAIN: ml_opset}, dialect
    )


def _attribute_value(value: Any, kind: int) -> Any:
    """An attribute as it reads back from a saved model."""
    if kind in (AttributeProto.INTS, AttributeProto.FLOATS, AttributeProto.STRINGS):
        item_kind: dict[int, int] = {
            AttributeProto.INTS: AttributeProto.INT,
            AttributeProto.FLOATS: AttributeProto.FLOAT,
        }
        return tuple(_attribute_value(item, item_kind.get(kind, AttributeProto.STRING)) for item in value)
    if kind == AttributeProto.INT:
        return dtypes.to_code(value) if isinstance(value, np.dtype) else int(value)
    return float(np.float32(value)) if kind == AttributeProto.FLOAT else value
