"""The limits within which a run generates models."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import TypeAlias

from ..engine.example import Example
from ..engine.facts import facts
from ..engine.ir.dtypes import BOOL, INT32, INT64, NAMES, DType
from ..engine.ir.graph import Node, Spelling, element_type
from ..engine.ir.signatures import LATEST_OPSET, Signature
from ..engine.numerics.tensor import Tensor, Value, type_of
from ..engine.registry import resolve

OLDEST_OPSET = 7
USUAL_NODES = 12
"""Only a whole block of a language model needs more."""
_SERVING = frozenset([INT64, INT32, BOOL])
"""For indices, shapes and conditions, which no runtime does without."""


Form: TypeAlias = tuple[str, int, str]
"""An operator, its version, and the dtype of its data. An empty part stands for any."""


def data_of(op: str, values: Sequence[Value]) -> Tensor | None:
    """Among a node's inputs and outputs, the one whose dtype is that of its form."""
    tensors = [value for value in values if isinstance(value, Tensor)]
    return next(iter(tensors[facts(op).data_input :] or tensors), None)


def is_among(form: Form, forms: Set[Form]) -> bool:
    op, version, dtype = form
    return not forms.isdisjoint((form, (op, version, ""), (op, 0, dtype), (op, 0, ""), ("", 0, dtype)))


@dataclass(frozen=True)
class Scope:
    max_nodes: int = 48
    max_opset: int = LATEST_OPSET
    excluded: frozenset[str] = frozenset()
    """Operators that no model may hold."""
    min_opset: int = 1
    dtypes: frozenset[DType] = frozenset()
    """Empty for all."""
    avoided: frozenset[Form] = frozenset()
    """What is not worth drawing just now. Unlike the rest, it does not bind the reducer."""
    broken: frozenset[Spelling] = frozenset()
    """The structures on which a target fails whatever they hold. They are not worth drawing either."""
    favoured: frozenset[str] = frozenset()
    """Operators that a pattern should hold together, where it can."""
    has_functions: bool = True
    """Whether nodes may be moved into local functions, which a runtime sees as operators of their own."""

    def avoids(self, op: str, version: int, dtype: DType | None = None) -> bool:
        return bool(self.avoided) and is_among((op, version, "" if dtype is None else NAMES[dtype]), self.avoided)

    @property
    def is_narrowed(self) -> bool:
        return bool(self.excluded or self.dtypes) or (self.min_opset, self.max_opset) != (1, LATEST_OPSET)

    def within(self, spans: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
        """The parts of these spans of opsets that it allows."""
        cut = ((max(first, self.min_opset), min(last, self.max_opset)) for first, last in spans)
        return [(first, last) for first, last in cut if first <= last]

    def dtypes_for(self, op: str, declared: Signature, parameter: str) -> Sequence[DType]:
        """Of a type parameter. One that takes none of the scope's may still serve, unless it is the data's."""
        offered = declared.dtypes[parameter]
        if not self.dtypes or not self.dtypes.isdisjoint(offered):
            return [dtype for dtype in offered if not self.dtypes or dtype in self.dtypes]
        is_data = declared.inputs and parameter == declared.input(facts(op).data_input).type
        is_shape = set(offered) == {INT64} or op in ("If", "Loop")
        return [dtype for dtype in offered if dtype in _SERVING and (is_shape or not is_data)]

    def admits(self, example: Example) -> bool:
        if not self.is_narrowed:
            return True
        model = example.model
        is_in_opset = self.min_opset <= model.opsets.get("", self.min_opset) <= self.max_opset
        if not is_in_opset or any(node.op in self.excluded for node in model.graph.walk()):
            return False
        # What a constant may be is up to the node that reads it.
        nodes = (n for n in model.graph.nodes if n.op != "Constant" or n.outputs[0] in model.graph.outputs)
        return not self.dtypes or all(self._has_dtypes(node, example) for node in nodes)

    def _has_dtypes(self, node: Node, example: Example) -> bool:
        declared, values = resolve(node, example.model)[1], example.values[0]
        return all(
            element_type(type_of(values[name])).dtype in self.dtypes_for(node.op, declared, parameter(at).type)
            for parameter, names in ((declared.input, node.inputs), (declared.output, node.outputs))
            for at, name in enumerate(names)
            if name in values
        )
