"""Writes a model's nodes again, with other operands constant, and other nodes before and after them."""

from contextlib import suppress

from ..engine.example import Example
from ..engine.ir.graph import ML_DOMAIN, Node
from ..engine.numerics.tensor import Tensor, Value
from .builder import DoesNotFit, Ref
from .contents import other_constant
from .draws import Pick
from .dynamic import with_dynamic_dims
from .nodes import REFUSALS, Builder
from .patterns import deviations
from .scope import Scope


def in_other_surroundings(pick: Pick, example: Example, scope: Scope) -> Example | None:
    """Returns None if the nodes do not fit what was drawn."""
    model = example.model
    g = Builder(pick, scope, model.ops[0])
    g.opset, g.ml_opset = model.opsets.get("", g.opset), model.opsets.get(ML_DOMAIN, g.ml_opset)
    g.dialect, g.largest = model.dialect, max(g.largest, example.largest)
    refs: dict[str, Ref] = {}
    try:
        for node in model.graph.nodes:
            if node.subgraphs:
                raise DoesNotFit("a body reads values by their old names")
            refs |= {name: _leaf(g, example, name, node) for name in node.inputs if name and name not in refs}
            inputs = [refs.get(name) for name in node.inputs]
            inputs = _with_optional_input(g, node.op, inputs) if g.chance(0.3) else inputs
            results = g.add_many(node.op, [bool(name) for name in node.outputs], *inputs, **node.attributes)
            refs.update(zip(filter(None, node.outputs), results))
        # A rewrite may depend on whether a node gives an output, and on what reads it. The readers are plain ones,
        # since a bug in some other operator would say nothing about the case.
        for _ in range(g.integer(0, 2)):
            deviations.add_consumer(g, g.choice([refs[name] for x in model.graph.nodes for name in x.outputs if name]))
        return with_dynamic_dims(g, g.finish()) if g.chance(0.2) else g.finish()
    except REFUSALS:
        return None


def _with_optional_input(g: Builder, op: str, inputs: list[Ref | None]) -> list[Ref | None]:
    """Gives a node an input that it lacks, as the operator's own generator draws it."""
    theirs: dict[int, Value] = {}
    with suppress(*REFUSALS), g.attempt():
        if inputs and inputs[0] and isinstance(inputs[0].value, Tensor):
            deviations.redrawn(g, op, inputs[0])
            theirs = {at: g.values[name] for at, name in enumerate(g.nodes[-1].inputs) if name}
        raise DoesNotFit("only its operands are wanted")
    for at, value in theirs.items():
        if not any(inputs[at : at + 1]) and isinstance(value, Tensor):
            added = g.given(value.plain(), g.choice(("input", "initializer")))
            return [*inputs[:at], *[None] * (at - len(inputs)), added, *inputs[at + 1 :]]
    return inputs


def _leaf(g: Builder, example: Example, name: str, consumer: Node) -> Ref:
    """Most operands keep their role, so that the node stays close to what it was."""
    if not isinstance(value := example.values[0][name], Tensor):
        return g.fed(value)
    array, is_fed = value.plain(), name in example.steps[0]
    if not g.chance(0.35):
        return g.given(array, "input" if is_fed else "initializer")
    array = other_constant(g, array) if g.chance(0.3) else array
    if g.chance(0.3):
        return deviations.computed(g, array, consumer.op)
    return g.given(array, "constant" if is_fed else "input")
