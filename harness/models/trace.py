"""One run of a user's model on the engine, node by node, each from the rounded results of those before it."""

import ctypes
import resource
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from ...engine.errors import InvalidModel, Undefined, UnsupportedModel
from ...engine.evaluate import evaluate_node
from ...engine.example import Example, complete, with_imports
from ...engine.inference.nonconforming import readings
from ...engine.ir.dims import fresh
from ...engine.ir.graph import Graph, Node, SequenceType, TensorType, ValueType, element_type
from ...engine.limits import BeyondLimit, check_size
from ...engine.numerics.tensor import Feeds, Plain, Tensor, Value, from_plain, type_of
from ...oracles.targets import WITNESSES
from ..errors import BadInput
from ..judging.runner import Runner
from .sensitivity import Sensitivity
from .tensor_store import TensorStore

MOST_ELEMENTS = 2**32
"""Of all results together, which are kept on disk."""
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
ModelRunner = Callable[[Example], list[Plain] | None]
"""The outputs of a model that the engine cannot run, from whatever can."""


def borrowed(runner: Runner, example: Example, preferred: Sequence[str] = ()) -> list[Plain] | None:
    names = (name for name in (*preferred, *WITNESSES) if not runner.workers.target(name).infers)
    return next(
        (seen.answer.outputs[0] for name in names if (seen := runner.observe(name, example)).answer.outputs), None
    )


@contextmanager
def within_free_memory() -> Iterator[None]:
    """A kernel's scratch arrays may dwarf its result. Asking for too much must fail, not get a process killed."""
    before, free = resource.getrlimit(resource.RLIMIT_DATA), psutil.virtual_memory().available
    if before[0] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + free, before[1]))
    # glibc would hand each scratch array back to the kernel, and fault it in again for the next.
    for setting, size in ((_M_TRIM_THRESHOLD, 2**26), (_M_MMAP_THRESHOLD, 2**24)):
        ctypes.CDLL(None).mallopt(setting, size)
    try:
        yield
    except MemoryError as error:
        raise BadInput(f"the model is past the limit of this machine's free memory. {error}") from None
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


class Trace:
    def __init__(self, opened: Example, feeds: Feeds, scratch: Path, *, is_shaken: bool = True) -> None:
        self.opened, self.model, self.feeds = opened, opened.model, feeds
        self.store, self.sensitivity, self._is_shaken = TensorStore(scratch), Sensitivity(), is_shaken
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

    def steps(self, borrow: ModelRunner, check_time: Callable[[], None]) -> Iterator[tuple[Node, Example | None]]:
        """Computes each node. One that is judged comes as a model too, whose `values` leave large operands blank."""
        elements = 0
        for at, node in enumerate(self.model.graph.nodes):
            check_time()
            if missing := next((name for name in node.reads if name not in self.store), None):
                self.not_judged[node] = f"nothing could compute its input {missing!r}"
                continue
            try:
                piece = self._computed(node)
                elements += sum(self.store.size(name) for name in node.outputs if name in self.store)
                check_size(f"the sum of all results up to {node}", elements, MOST_ELEMENTS)
            except BeyondLimit as error:
                raise BadInput(f"cannot check the model: {error}") from None
            except (UnsupportedModel, InvalidModel) as error:
                self._borrow(node, error, borrow)
                yield node, None
            else:
                self.judged.append(node)
                yield node, piece
                del piece
            for name in (each for each in (*node.reads, *node.outputs) if self.last_read.get(each, at) <= at):
                self.sensitivity.release(name)

    def _computed(self, node: Node) -> Example:
        scope = {name: self.store.value(name) for name in node.reads}
        try:
            plain, results = node, evaluate_node(node, self.model, scope)
        except Undefined:
            raise
        except InvalidModel as error:
            plain, results = self._as_runtimes_read_it(node, scope, error)
        if self._is_shaken:
            self.sensitivity.follow(plain, self.model, scope, results, dict(zip(plain.inputs, node.inputs)))
        made = {name: value for name, value in zip(node.outputs, results) if name}
        operands = {name: _outline(value) for name, value in scope.items()}
        piece = self._alone(plain, scope) if plain is not node else None
        del scope
        for name, value in made.items():
            self.store.put(name, value)
        piece = piece or self.cut([node], made, with_constants=False)
        return replace(piece, known_values=[operands | made])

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
            kind = "undefined" if isinstance(error, Undefined) else "invalid"
            raise BadInput(f"the model is {kind} on these inputs (see --input and --dim): {error}")
        for name, plain in zip(piece.model.graph.outputs, outputs or ()):
            if plain is not None and not isinstance(plain, dict):
                self.store.put(
                    name, from_plain(plain, SequenceType(TensorType()) if isinstance(plain, list) else TensorType())
                )

    def ancestors(self, names: Iterable[str], follows: Callable[[Node], object]) -> list[Node]:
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
        inputs = {name: graph.inputs.get(name) or self.store.types[name] for name in reads if name not in constants}
        is_static = all(isinstance(dim, int) for each in inputs.values() for dim in element_type(each).dims or ())
        declared = {name: _declared(self.store.types.get(name, TensorType()), is_static) for name in outputs}
        model = with_imports(replace(self.model, graph=Graph(tuple(kept), inputs, declared, constants)))
        return Example(model, ({name: self.store.plain(name) for name in inputs},))

    def bounded(self, names: Iterable[str]) -> dict[str, Value]:
        """With the bounds that the model's sensitivity gives."""
        return {name: self.sensitivity.bounded(name, self.store.value(name)) for name in names}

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
