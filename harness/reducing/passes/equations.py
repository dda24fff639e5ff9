"""Edits of an Einsum, whose equation has to change together with its operands."""

from dataclasses import replace
from typing import Any

from ....engine.example import Example
from ....engine.ir.dtypes import Array
from ....engine.ir.graph import Node
from ...judging.verdicts import Judgement
from .candidates import Candidate, Candidates, leaves, with_leaves, with_node


def simpler_equations(example: Example, _: Judgement) -> Candidates:
    arrays = leaves(example)
    for node in example.model.graph.nodes:
        if node.op == "Einsum" and all(name in arrays for name in node.inputs):
            yield from _simpler(example, node, [arrays[name].ndim for name in node.inputs])


def _simpler(example: Example, node: Node, ranks: list[int]) -> Candidates:
    def with_equation(text: str, inputs: tuple[str, ...] = node.inputs) -> Candidate:
        return with_node(example, node, replace(node, inputs=inputs, attributes={"equation": text}))

    equation = node.attributes["equation"].replace(" ", "")
    left, arrow, result = equation.partition("->")
    terms, labels = left.split(","), sorted(set(filter(str.isalpha, equation)))
    unused = [letter for letter in "abcdefghijklmnopqrstuvwxyz" if letter not in equation.lower()]
    yield with_equation(equation)
    yield with_equation(equation.translate(dict(zip(map(ord, filter(str.isupper, labels)), unused))))
    if not arrow:
        yield with_equation(
            f"{left}->{'...' if '...' in left else ''}{''.join(x for x in labels if left.count(x) == 1)}"
        )
    if "..." in left:
        spans = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks)]
        spelled = ["".join(unused[max(spans) - span : max(spans)]) for span in (*spans, max(spans))]
        yield with_equation(
            ",".join(t.replace("...", s) for t, s in zip(terms, spelled)) + arrow + result.replace("...", spelled[-1])
        )
        return
    for at in range(len(terms) if len(terms) > 1 else 0):
        rest = ",".join(terms[:at] + terms[at + 1 :])
        yield with_equation(
            rest + arrow + "".join(x for x in result if x in rest), node.inputs[:at] + node.inputs[at + 1 :]
        )
    for label in labels:
        picks = {name: tuple(0 if x == label else slice(None) for x in term) for name, term in zip(node.inputs, terms)}

        def picked(name: str, array: Array, picks: dict[str, Any] = picks) -> Array:
            pick = picks.get(name, ())
            has_element = all(length or each != 0 for length, each in zip(array.shape, pick))
            return array[pick] if has_element else array

        yield with_leaves(with_equation(equation.replace(label, "")), picked)
