"""Idioms that optimizers rewrite, and near misses of them, among each other and among random nodes."""

import math
from collections import Counter
from contextlib import suppress
from functools import cache

from ...engine.example import Example
from ...engine.ir.signatures import LATEST_OPSET, versions
from ..builder import DoesNotFit, Ref
from ..nodes import REFUSALS, Builder
from ..patterns import deviations
from ..patterns.idiom import Idiom, Template, templates
from ..scope import USUAL_NODES
from ..strategies import family
from .general import finish, grow_connected

# A rewrite lists the operator versions that it knows, so the opsets that exporters use come up most.
_OPSETS = (13, 17, 18, 21, 13, 17, 18, 21, 9, 11, 11, 12, 14, 15, 16, 19, 20, *range(22, LATEST_OPSET))


def _tickets(template: Template) -> int:
    """How often a template is entered under each of its operators, so that their number does not make it likelier."""
    return max(round(24 * template.weight / len(template.ops)), 1)


@cache
def _focuses() -> list[str]:
    """Each operator as often as the templates that hold it are due."""
    tickets = Counter(op for each in templates() for op in each.ops * _tickets(each))
    return [op for op in sorted(tickets) for _ in range(max(tickets[op] // 8, 1))]


@cache
def _entries(focus: str | None, room: int, opset: int) -> list[Template]:
    fitting = [each for each in templates() if len(each.slots) <= room and each.first_opset <= opset]
    if focus is None:
        return [each for each in fitting for _ in range(each.weight)]
    return [each for each in fitting if focus in each.ops for _ in range(_tickets(each))]


@cache
def _favour(template: Template, ops: frozenset[str]) -> int:
    """It is highest for a short template that holds many of these operators at once."""
    slots, distinct = sum(not ops.isdisjoint(slot) for slot in template.slots), len(ops.intersection(template.ops))
    # A rule may be about two nodes of one operator.
    held = min(slots, max(distinct, 2))
    return math.ceil(4 * held**2 / len(template.slots))


def _write(g: Builder, template: Template) -> list[Ref]:
    """Adds one idiom, and returns those of its intermediates that are to be outputs."""
    for _ in range(3):
        with suppress(*REFUSALS), g.attempt():
            idiom = Idiom(g, template, deviations.draw(g, template.ops))
            idiom.write()
            return idiom.outputs
    raise DoesNotFit(f"{template.build.__name__} does not fit")


def _add_neighbour(g: Builder, room: int) -> list[Ref]:
    """Another idiom or random nodes, within a number of nodes."""
    most, outputs = g.max_nodes, []
    g.max_nodes = min(most, len(g.nodes) + room)
    with suppress(*REFUSALS):
        if g.chance() and (entries := _entries(None, g.room, g.opset)):
            outputs = _write(g, g.choice(entries))
        else:
            grow_connected(g, g.integer(1, 2))
    g.max_nodes = most
    return outputs


def _reorder(g: Builder) -> None:
    """Another valid order of the nodes, which decides which of two overlapping rewrites comes first."""
    waiting, g.nodes, latest_first = g.nodes, [], g.chance()
    while waiting:
        pending = {name for node in waiting for name in node.outputs}
        ready = [node for node in waiting if pending.isdisjoint(node.reads)]
        g.nodes.append(ready[-1] if latest_first else g.choice(ready))
        waiting.remove(g.nodes[-1])


@family("pattern", _focuses, share=4, least_nodes=2)
def pattern(g: Builder) -> Example:
    entries = _entries(g.focus, g.max_nodes, g.scope.max_opset)
    if not entries:
        raise DoesNotFit(f"no idiom with {g.focus} fits")
    if g.focus in g.scope.favoured:
        entries = [each for each in entries for _ in range(_favour(each, g.scope.favoured))]
    template = g.choice(entries)
    g.max_nodes = min(g.max_nodes, max(USUAL_NODES, len(template.slots) + 4 * (len(template.slots) > USUAL_NODES)))
    first = max(template.first_opset, versions(g.focus)[0], g.scope.min_opset)
    last = min(g.scope.max_opset, template.until if template.until < LATEST_OPSET and g.chance(0.7) else LATEST_OPSET)
    g.opset = g.choice([opset for opset in _OPSETS if first <= opset <= last] or [g.scope.max_opset])
    g.empty = g.chance(0.02)
    outputs = _add_neighbour(g, g.room - len(template.slots)) if g.chance(0.2) else []
    outputs += _write(g, template)
    if g.room and g.chance(0.3):
        outputs += _add_neighbour(g, g.room)
    elif g.room and g.chance(0.3):
        # Many rewrites leave a node alone if it gives an output of the graph.
        deviations.add_consumer(g, g.refs[-1])
    if g.chance(0.6):
        _reorder(g)
    reads_dims = any(node.op in ("Shape", "Size") for node in g.nodes)
    return finish(g, 0.65 if reads_dims else 0.25, outputs)
