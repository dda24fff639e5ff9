"""Writes a model's nodes again as a template would, with deviations and with other nodes after them."""

from collections.abc import Sequence

from ..engine.example import Example
from ..engine.ir.graph import ML_DOMAIN
from ..engine.numerics.tensor import Tensor
from .builder import DoesNotFit, Ref
from .draws import Pick
from .dynamic import with_dynamic_dims
from .nodes import REFUSALS, Builder
from .patterns import deviations
from .patterns.deviations import Deviation
from .patterns.idiom import Idiom, Operand, Template
from .scope import Scope

_FOREIGN = (Deviation.NO_OP, Deviation.OPAQUE)
"""They bring in other operators, and a bug in one of those would say nothing about a case."""


def in_other_surroundings(
    pick: Pick, example: Example, scope: Scope, without: Sequence[Deviation] = _FOREIGN
) -> Example | None:
    """Returns None if the nodes do not fit what was drawn."""
    model = example.model
    g = Builder(pick, scope, model.ops[0])
    g.opset, g.ml_opset = model.opsets.get("", g.opset), model.opsets.get(ML_DOMAIN, g.ml_opset)
    g.dialect, g.largest = model.dialect, max(g.largest, example.largest)
    template = Template(lambda p: _written_again(p, example), tuple((node.op,) for node in model.graph.nodes))
    # The inputs are given, so their rank and dtype stay.
    kinds = [
        each for each in deviations.draw(g, template.ops) if each not in (Deviation.RANK, Deviation.DTYPE, *without)
    ]
    try:
        idiom = Idiom(g, template, kinds)
        result = idiom.write()
        # A rewrite may depend on whether a node gives an output, and on what reads it.
        if g.chance(0.4):
            deviations.add_consumer(g, result)
        written = g.finish(idiom.outputs)
        return with_dynamic_dims(g, written) if g.chance(0.15 if kinds else 0.7) else written
    except REFUSALS:
        return None


def _written_again(p: Idiom, example: Example) -> Ref:
    operands: dict[str, Operand] = {}
    for node in example.model.graph.nodes:
        if node.subgraphs:
            raise DoesNotFit("a body reads values by their old names")
        operands |= {name: _leaf(p.g, example, name) for name in node.inputs if name and name not in operands}
        wanted = 1 if len(node.outputs) == 1 else [bool(name) for name in node.outputs]
        results = p.add_many(node.op, wanted, *map(operands.get, node.inputs), **node.attributes)
        operands.update(zip(filter(None, node.outputs), results))
    return results[0]


def _leaf(g: Builder, example: Example, name: str) -> Operand:
    """Most operands keep their role, so that the node stays close to what it was."""
    if not isinstance(value := example.values[0][name], Tensor):
        return g.fed(value)
    return g.given(value.plain(), "input") if name in example.steps[0] and not g.chance(0.1) else value.plain()
