"""Finds a bug in related operators, and in the fused operators that contain its own."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from ...engine.ir.graph import Node
from ..baseline.feature import Kind, of_kind
from ..baseline.signature import Signature, trigger_of
from ..budget import Budget
from ..judging.observation import Observation
from ..reducing.passes.kin import MOST_NODES_SWAPPED, relatives, swapped
from ..reducing.predicate import Predicate
from ..reducing.search import SHRINKING, simpler_examples
from .generalize import Generalization

_WIDESPREAD = 3
_CURES_TRIED = 2


def related_forms(predicate: Predicate, known: Signature, budget: Budget) -> Iterator[Signature]:
    """Yields a signature for each other operator that fails on the same model, in the same way, for the same reason."""
    own = predicate.original
    nodes = own.example.model.graph.nodes
    is_telling = bool(of_kind(trigger_of(own), ~Kind.CONTENT))
    for node in nodes if len(nodes) <= MOST_NODES_SWAPPED else ():
        for ops, is_close in (pair for pair in relatives(node.op) if pair[1] or len(nodes) == 1):
            untried = [op for op in ops if not any(op in form.ops for form in known.also)]
            found = {op: seen for op in untried if (seen := _in_relative(predicate, node, op, budget))}
            # Two operators that have little in common may both be wrong on negative numbers, but hardly four.
            is_widespread = len(found) >= _WIDESPREAD
            is_evident = own.symptom.message or (is_widespread and known.is_narrowing)
            for op, seen in found.items():
                if is_evident or ((is_close or is_telling or is_widespread) and _needs_trigger(predicate, node, op)):
                    form = Generalization(Predicate(predicate.runner, seen, predicate.scope), budget).signature()
                    # What only makes the other operator valid is no part of the trigger.
                    needed = {each[2:4] for each in trigger_of(own)}
                    trigger = frozenset(f for f in trigger_of(seen) if f[2:4] in needed or f.kind == Kind.SETTING)
                    yield replace(form, triggers=(trigger,))


def _in_relative(predicate: Predicate, node: Node, op: str, budget: Budget) -> Observation | None:
    example = None if budget.is_spent else swapped(predicate.original.example, node, op)
    seen = example and predicate.fails_alike(example)
    return seen if seen and seen.symptom == predicate.original.symptom else None


def _needs_trigger(predicate: Predicate, node: Node, op: str) -> bool:
    """Whether the other operator passes where the original does. If not, it has a bug of its own."""
    own, tried = predicate.original, set[int]()
    edited = (each for edit in SHRINKING for each in islice(simpler_examples(own, edit, tried), _CURES_TRIED))
    cured = (each for each in edited if set(each.model.ops) == set(own.example.model.ops) and predicate.passes(each))
    twins = (swapped(each, next(n for n in each.model.graph.nodes if n.op == node.op), op) for each in cured)
    failures = [predicate.fails(each) for each in islice(filter(None, twins), _CURES_TRIED)]
    return bool(failures) and not any(failures)
