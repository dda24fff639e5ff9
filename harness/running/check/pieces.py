"""Cuts a model into pieces that can be judged on their own.

Radii grow with every node, so across a deep model they would admit anything. Each piece starts afresh from values that
a correct run could have given it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ....engine.errors import InvalidModel, Undefined, UnsupportedModel
from ....engine.evaluate import evaluate, evaluate_node
from ....engine.example import Example, complete, declared_type
from ....engine.ir.graph import Model, Node, SequenceType, TensorType
from ....engine.limits import BeyondLimit, check_size
from ....engine.numerics.tensor import Feeds, Plain, Tensor, Value, from_plain, to_plain
from ...errors import BadInput
from ...reducing.edits.drafts import pruned, with_graph
from ...reducing.edits.structure import alone

MOST_ELEMENTS = 2**30
"""Of all values together, since they are kept."""
Runner = Callable[[Example], list[Plain] | None]
"""The outputs of a model that the engine cannot run, from whatever can."""


@dataclass
class Trace:
    whole: Example
    values: dict[str, Value]
    judgeable: list[Node] = field(default_factory=list)
    not_judged: dict[Node, str] = field(default_factory=dict)
    """With the reason."""
    has_gaps: bool = False
    """Whether some piece could not be made."""

    def piece(self, nodes: Sequence[Node]) -> Example | None:
        """None if the radii within it grow until a shape or an index is in doubt."""
        try:
            return complete(*pruned(alone(self.whole, nodes, [self.values])))
        except (InvalidModel, UnsupportedModel):
            self.has_gaps = True
            return None

    def windows(self, size: int) -> Iterator[Sequence[Node]]:
        """Runs of nodes that overlap by half, so that each shorter run lies within one."""
        nodes = [node for node in self.judgeable if node.op != "Constant"]
        for start in range(0, max(len(nodes) - size // 2, 1), max(size // 2, 1)):
            if window := nodes[start : start + size]:
                yield window


def trace(model: Model, feeds: Feeds, run: Runner, check_time: Callable[[], None]) -> Trace:
    """Runs the model once, rounding each result to its dtype."""
    whole = Example(model, (feeds,))
    result = Trace(whole, evaluate(with_graph(whole, nodes=(), outputs={}).model, feeds))
    elements = 0
    for node in model.graph.nodes:
        check_time()
        if missing := next((name for name in node.reads if name not in result.values), None):
            result.not_judged[node] = f"nothing could compute its input {missing!r}"
            continue
        try:
            outputs = [
                from_plain(to_plain(each), declared_type([each])) for each in evaluate_node(node, model, result.values)
            ]
            result.values.update(zip(node.outputs, outputs))
            result.judgeable.append(node)
            elements += sum(each.size for each in outputs if isinstance(each, Tensor))
            check_size(f"the sum of all results up to {node}", elements, MOST_ELEMENTS)
        except BeyondLimit as error:
            raise BadInput(f"cannot check the model: {error}") from None
        except UnsupportedModel as error:
            result.not_judged[node] = str(error)
            _borrow(result, node, run)
        except InvalidModel as error:
            kind = "undefined" if isinstance(error, Undefined) else "invalid"
            raise BadInput(f"the model is {kind} on these inputs (see --input and --dim): {error}") from None
    return result


def _borrow(result: Trace, node: Node, run: Runner) -> None:
    draft = pruned(alone(result.whole, [node], [result.values]))
    for name, plain in zip(
        draft.model.graph.outputs, run(Example(draft.model, tuple(draft.steps), undefined=True)) or ()
    ):
        if plain is not None and not isinstance(plain, dict):
            result.values[name] = from_plain(
                plain, SequenceType(TensorType()) if isinstance(plain, list) else TensorType()
            )
