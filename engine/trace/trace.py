"""One run of a model on the engine, node by node, each from the rounded results of those before it."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from ..errors import InvalidModel, Undefined, UnsupportedModel
from ..evaluate import evaluate_node
from ..example import Example, complete, with_imports
from ..facts import facts
from ..inference.infer import infer
from ..inference.nonconforming import readings
from ..ir.dims import FRESH_PREFIX, Dim, fresh, symbol
from ..ir.graph import Graph, Node, SequenceType, TensorType, ValueType, element_type
from ..limits import BeyondLimit, check_size
from ..numerics.mode import values_only
from ..numerics.samples import Sampled
from ..numerics.tensor import Feeds, Plain, Tensor, Value, from_plain, tensors_in, type_of, with_tensors
from ..registry import call, resolve
from .blocks import evaluate_in_blocks
from .sensitivity import Sensitivity, within
from .tensor_store import TensorStore

MOST_ELEMENTS = 2**32
"""Of all results together, which are kept on disk."""
ModelRunner = Callable[[Example], list[Plain] | None]
"""Returns the outputs of a model that the engine cannot run, from whatever can."""


class CannotTrace(Exception):
    """The model is past a limit, or nothing can run it on these inputs."""


class UndefinedInputs(CannotTrace):
    """The model is valid, but has no meaning on these inputs."""


class Trace:
    def __init__(
        self,
        opened: Example,
        feeds: Feeds,
        scratch: Path | None,
        *,
        has_bounds: bool = True,
        taken: Feeds | None = None,
    ) -> None:
        """The run goes on from the values in `taken`, in place of those that it computes."""
        self.opened, self.model, self.feeds, self.scratch = opened, opened.model, feeds, scratch
        self.store, self.sensitivity = TensorStore(scratch), Sensitivity()
        self._has_bounds, self._taken = has_bounds, taken or {}
        self.allowed: dict[str, Value] = {}
        """What each value that is taken may be, given those that were taken before it."""
        self.open: list[Node] = []
        """The nodes whose result is one of several right ones: by chance, a tie, or rounding before a threshold."""
        self.random: set[Node] = set()
        self._symbols: dict[tuple[str, Dim], Dim] = {}
        self.judged: list[Node] = []
        self.not_judged: dict[Node, str] = {}
        """With the reason."""
        self.nonconforming: dict[Node, str] = {}
        """Those that are judged as runtimes read them, with what the specification says against them."""
        graph = self.model.graph
        self.places = {node: at for at, node in enumerate(graph.nodes)}
        self.makers = {name: node for node in graph.nodes for name in node.outputs if name}
        self.last_read = {name: at for at, node in enumerate(graph.nodes) for name in node.reads}
        self.readers: dict[str, list[Node]] = {}
        self.constant = {name for name in graph.initializers if name not in feeds}
        """The values that no input bears on."""
        for node in graph.nodes:
            for name in node.reads:
                self.readers.setdefault(name, []).append(node)
            self.constant.update(node.outputs if self.constant.issuperset(node.reads) else ())
        for name, stored in {**graph.initializers, **feeds}.items():
            self.store.lend(name, stored, graph.inputs.get(name, TensorType()))

    def run(self, borrow: ModelRunner, check_time: Callable[[], object]) -> Self:
        for _ in self.steps(borrow, check_time, with_pieces=False):
            pass
        return self

    def steps(
        self, borrow: ModelRunner, check_time: Callable[[], object], *, with_pieces: bool = True
    ) -> Iterator[tuple[Node, Example | None]]:
        """Computes each node. With pieces, one that is judged comes as a model too, less its large operands' values."""
        elements = 0
        for at, node in enumerate(self.model.graph.nodes):
            check_time()
            if missing := next((name for name in node.reads if name not in self.store), None):
                self.not_judged[node] = f"nothing could compute its input {missing!r}"
                continue
            try:
                piece = self._computed(node, with_pieces and self._has_bounds)
                elements += sum(self.store.size(name) for name in node.outputs if name in self.store)
                check_size(f"the sum of all results up to {node}", elements, MOST_ELEMENTS)
            except BeyondLimit as error:
                raise CannotTrace(f"cannot check the model: {error}") from None
            except (UnsupportedModel, InvalidModel) as error:
                self._borrow(node, error, borrow)
                yield node, None
            else:
                self.judged.append(node)
                yield node, piece
                del piece
            for name in (each for each in (*node.reads, *node.outputs) if self.last_read.get(each, at) <= at):
                self.sensitivity.release(name)

    def _computed(self, node: Node, with_piece: bool) -> Example | None:
        if self._has_bounds and any(facts(each.op).is_random for graph in node.subgraphs for each in graph.walk()):
            raise UnsupportedModel("the target cannot show the random numbers that it draws within a subgraph")
        scope = {name: self.store.value(name) for name in node.reads}
        plain, is_tied = node, False
        try:
            with nullcontext() if self._has_bounds else values_only():
                results = evaluate_in_blocks(node, self.model, scope)
        except Undefined as error:
            results, is_tied = self._one_of_several(node, scope, error), True
        except InvalidModel as error:
            plain, results = self._as_runtimes_read_it(node, scope, error)
        made = {name: value for name, value in zip(node.outputs, results) if name}
        if self._has_bounds:
            sources = dict(zip(plain.inputs, node.inputs))
            is_open = self.sensitivity.follow(plain, self.model, scope, results, sources) or is_tied
            # The radii of a subgraph are too wide to check what a target gives for it.
            if is_open and not node.subgraphs:
                self.open.append(node)
            if any(isinstance(x.answers, Sampled) for value in results for x in tensors_in(value)):
                self.random.add(node)
        operands = {name: _outline(value) for name, value in scope.items()}
        piece = self._alone(plain, scope) if with_piece and plain is not node else None
        del scope
        for name, value in made.items():
            self.store.put(name, value)
            if name in self._taken:
                self._take(node, name, value)
        if is_tied or not with_piece:
            return None
        return replace(piece or self.cut([node], made, with_constants=False), known_values=[operands | made])

    def _one_of_several(self, node: Node, scope: Mapping[str, Value], error: Undefined) -> list[Value]:
        """Returns the results of a node for which the radii leave a shape or an index open."""
        if kernel := facts(node.op).break_ties:
            operands, picked = [scope[name] if name else None for name in node.inputs], self._taken.get(node.outputs[0])
            return [call(kernel, node, resolve(node, self.model)[1], operands, {"picked": picked})]
        if not node.subgraphs:
            raise error
        with values_only():
            results = evaluate_node(node, self.model, scope)
        return [with_tensors(each, (x.opened(True) for x in tensors_in(each))) for each in results]

    def _take(self, node: Node, name: str, computed: Value) -> None:
        if self._has_bounds:
            # Radii and sets of answers hold only for the very inputs that the target had.
            is_shaken = any(map(self.sensitivity.is_shaken, node.reads)) and not facts(node.op).ignores_rounding
            self.allowed[name] = self.bounded(name) if is_shaken else computed
        theirs, own = self._taken[name], self.store.array(name)
        if (
            own is not None
            and isinstance(theirs, np.ndarray)
            and (theirs.shape, theirs.dtype) == (own.shape, own.dtype)
        ):
            self.store.put(name, Tensor.of(theirs))
            self.sensitivity.release(name)

    def _as_runtimes_read_it(
        self, node: Node, scope: dict[str, Value], error: InvalidModel
    ) -> tuple[Node, list[Value]]:
        """The node with its operands in the shapes that it should have, which are added to `scope`."""
        for shapes in readings(node, [type_of(scope[name]) if name else None for name in node.inputs]):
            names = tuple(f"{name}/{at}" if at in shapes else name for at, name in enumerate(node.inputs))
            others = {
                names[at]: Tensor.of(self.store.plain(node.inputs[at]).reshape(dims)) for at, dims in shapes.items()
            }
            try:
                results = evaluate_node(plain := replace(node, inputs=names), self.model, scope | others)
            except InvalidModel:
                continue
            self.nonconforming[node] = str(error)
            scope |= others
            return plain, results
        raise error

    def _alone(self, node: Node, scope: dict[str, Value]) -> Example:
        arrays = {name: value.plain() for name in node.reads if isinstance(value := scope[name], Tensor)}
        inputs = {name: TensorType(array.dtype, array.shape) for name, array in arrays.items()}
        graph = Graph((node,), inputs, dict.fromkeys(filter(None, node.outputs), TensorType()))
        return complete(replace(self.model, graph=graph), [arrays])

    def _borrow(self, node: Node, error: Exception, run: ModelRunner) -> None:
        """The outputs of a node that the engine has no answer for come from a runtime."""
        self.not_judged[node] = str(error).removeprefix(f"{node}: ")
        piece = replace(self.cut([node], filter(None, node.outputs), with_constants=False), undefined=True)
        outputs = run(piece)
        if outputs is None and isinstance(error, InvalidModel):
            kind, refusal = ("undefined", UndefinedInputs) if isinstance(error, Undefined) else ("invalid", CannotTrace)
            raise refusal(f"the model is {kind} on these inputs (see --input and --dim): {error}")
        for name, plain in zip(piece.model.graph.outputs, outputs or ()):
            if plain is not None and not isinstance(plain, dict):
                self.store.put(
                    name, from_plain(plain, SequenceType(TensorType()) if isinstance(plain, list) else TensorType())
                )

    def ancestors(self, names: Iterable[str], follows: Callable[[Node], object] = bool) -> list[Node]:
        """The nodes that these values come from, as far back as `follows` holds, in the model's order."""
        found, waiting = set[Node](), list(names)
        while waiting:
            node = self.makers.get(waiting.pop())
            if node and node not in found and follows(node):
                found.add(node)
                waiting += node.reads
        return sorted(found, key=self.places.__getitem__)

    def frontier(self, nodes: Collection[Node]) -> list[str]:
        """What these nodes hand to the rest of the model, or out of it."""
        inside, outputs = set(nodes), self.model.graph.outputs
        made = (name for node in nodes for name in node.outputs if name in self.store and name not in self.constant)
        return [name for name in made if name in outputs or not inside.issuperset(self.readers.get(name, ()))]

    def cut(self, nodes: Sequence[Node], outputs: Iterable[str], *, with_constants: bool = True) -> Example:
        """Some nodes as a model, fed from this run. What was constant stays so, with the nodes that compute it."""
        graph, inside = self.model.graph, set(nodes)

        def stays(node: Node) -> bool:
            is_constant = self.constant.issuperset(node.outputs) and node not in self.not_judged
            return node in inside or (with_constants and is_constant and node.op != "Constant")

        kept = self.ancestors((name for node in nodes for name in node.outputs), stays)
        made = {name for node in kept for name in node.outputs}
        reads = [name for name in dict.fromkeys(name for node in kept for name in node.reads) if name not in made]
        literal = (name for name in reads if name in self.makers and self.makers[name].op == "Constant")
        constants = {
            name: graph.initializers[name] for name in reads if name in graph.initializers and name not in self.feeds
        }
        constants |= {name: self.store.plain(name) for name in literal}
        inputs = {name: graph.inputs.get(name) or self._input_type(name) for name in reads if name not in constants}
        is_static = all(isinstance(dim, int) for each in inputs.values() for dim in element_type(each).dims or ())
        declared = {name: _declared(self.store.types.get(name, TensorType()), is_static) for name in outputs}
        model = with_imports(replace(self.model, graph=Graph(tuple(kept), inputs, declared, constants)))
        return Example(model, ({name: self.store.plain(name) for name in inputs},))

    @cached_property
    def _inferred(self) -> Mapping[str, ValueType]:
        try:
            return infer(self.model, is_lenient=True).types
        except InvalidModel:
            return {}

    def _input_type(self, name: str) -> ValueType:
        """A length that is dynamic in the model stays so in a part of it, since runtimes treat such lengths apart."""
        found, inferred = self.store.types[name], self._inferred.get(name)
        if not isinstance(found, TensorType) or not isinstance(inferred, TensorType) or inferred.dims is None:
            return found
        if len(inferred.dims) != found.rank:
            return found
        pairs = zip(inferred.dims, found.shape)
        return TensorType(found.dtype, tuple(n if isinstance(dim, int) else self._symbol(dim, n) for dim, n in pairs))

    def _symbol(self, dim: Dim, length: Dim) -> Dim:
        """Runtimes read formulas each in their own way, so a formula gets a plain name."""
        name = str(dim) if str(dim).isidentifier() and FRESH_PREFIX not in str(dim) else f"length{len(self._symbols)}"
        return self._symbols.setdefault((str(dim), length), symbol(name))

    def with_outputs(self, names: Iterable[str]) -> Example:
        """Returns the whole model with these values as further outputs."""
        graph = self.model.graph
        more = {name: _declared(self.store.types[name], False) for name in names if name not in graph.outputs}
        return Example(replace(self.model, graph=replace(graph, outputs={**graph.outputs, **more})), (self.feeds,))

    def bounded(self, name: str) -> Value:
        """Returns a value with the bound that the model's sensitivity gives."""
        value = self.store.value(name)
        return within(value, self.sensitivity.bound(name, value))

    def elements(self, nodes: Iterable[Node]) -> int:
        names = {name for node in nodes for name in (*node.reads, *node.outputs) if name in self.store}
        return sum(map(self.store.size, names))


def _declared(found: ValueType, is_static: bool) -> ValueType:
    if is_static or not isinstance(found, TensorType) or found.dims is None:
        return found
    return TensorType(found.dtype, tuple(fresh() for _ in found.dims))


def _outline(value: Value) -> Value:
    """A large tensor with its shape and dtype alone, so that its memory is free."""
    if not isinstance(value, Tensor) or value.size <= 2**22:
        return value
    return Tensor(np.broadcast_to(value.value.reshape(-1)[:1].copy(), value.shape), value.dtype)
