"""Runs parts of a user's model on one target, and looks into its run of the whole."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...engine.errors import InvalidModel, UnsupportedModel
from ...engine.example import Example, complete
from ...engine.ir.graph import Node
from ...engine.numerics.tensor import Feeds, from_plain
from ...engine.trace.trace import Trace
from ..judging.observation import Observation
from ..judging.per_node import exposed, wrong_nodes
from ..judging.symptom import Symptom
from ..reducing.passes.candidates import pruned, with_leaves
from .findings import Findings

_MOST_NODES, _MOST_ELEMENTS = 200, 2**26
"""Of a part that is judged by its radii, which takes all its values at once."""
_MOST_EXPOSED = 2**26
"""The elements that one run of the target is asked to show."""


def _first(fails: Callable[[int], object], passing: int, failing: int) -> int:
    """Returns a number at which it fails, next to one at which it does not."""
    while abs(failing - passing) > 1:
        middle = (passing + failing) // 2
        passing, failing = (passing, middle) if fails(middle) else (middle, failing)
    return failing


def by_radii(trace: Trace, nodes: Sequence[Node]) -> Example | None:
    """Returns nodes as a model with its weights inside, unless it is too large or its radii leave a shape open."""
    if len(nodes) > _MOST_NODES or trace.elements(nodes) > _MOST_ELEMENTS:
        return None
    unread = [name for node in nodes for name in node.outputs if name and name not in trace.readers]
    part = trace.cut(nodes, [*trace.frontier(nodes), *unread] or filter(None, nodes[-1].outputs))
    try:
        return complete(*pruned(with_leaves(part, lambda _, array: array)))
    except (InvalidModel, UnsupportedModel):
        return None


class Suspect(NamedTuple):
    """Some nodes that fail as a model of their own."""

    nodes: Sequence[Node]
    symptom: Symptom


@dataclass
class Prober:
    findings: Findings
    name: str
    trace: Trace
    suspects: Sequence[Suspect] = ()
    without: list[str] = field(default_factory=list)
    """The optimizer's passes that are left out."""
    outputs: list[Feeds] = field(default_factory=list)
    """The model's outputs in each run of the last `wrong_in_place`."""
    wrong: list[Node] = field(default_factory=list)
    """The single nodes that `wrong_in_place` has found."""

    def run(self, example: Example) -> Observation:
        runner, size = self.findings.runner, len(example.steps) * (1 + len(example.model.graph.nodes) / 100)
        timeout = runner.workers.full_timeout(self.name) * size
        return runner.run(self.name, example, timeout=timeout, without=self.without)

    def by_sensitivity(self, nodes: Sequence[Node]) -> Observation | None:
        """Returns the failure of these nodes as a model, if they have one."""
        trace, outputs = self.trace, self.trace.frontier(nodes)
        if not outputs:
            return None
        part = replace(trace.cut(nodes, outputs), known_values=[{name: trace.bounded(name) for name in outputs}])
        seen = self.run(part)
        # Behind an open node, the engine's value is only one of the right ones.
        if seen.verdict.is_wrong_result and not set(nodes).isdisjoint(trace.open):
            self.findings.excuse(part)
            return None
        return seen if seen.fails else None

    def confirmed(self, nodes: Sequence[Node]) -> Observation | None:
        """Returns the failure that radii show in these nodes, as they are or with each result exposed."""
        plain = by_radii(self.trace, nodes)
        runs = (self.run(form(plain)) for form in (lambda each: each, exposed)) if plain else ()
        return next((each for each in runs if each.fails), None)

    def narrowed(self, nodes: Sequence[Node], seen: Observation) -> tuple[Sequence[Node], Observation]:
        """Halves a model that is too deep for radii down to a run of nodes that fails as it does."""
        found = {(0, len(nodes)): seen}

        def fails(start: int, end: int) -> bool:
            part = self.by_sensitivity(nodes[start:end])
            # A wrong value may show as a wrong shape further on, or be refused there.
            if part and (part.verdict.is_wrong_result or part.symptom.anywhere.covers(seen.symptom.anywhere)):
                found[start, end] = part
            return (start, end) in found

        end = _first(lambda at: fails(0, at), 0, len(nodes))
        start = _first(lambda at: fails(at, end), end, 0)
        return nodes[start:end], found[start, end]

    def observed(self, names: Iterable[str], nodes: Sequence[Node] = ()) -> Feeds:
        """Returns the target's own values from one run of the model, or of these nodes. Empty if it does not run."""
        trace = self.trace
        example = trace.cut(nodes, [*trace.frontier(nodes), *names]) if nodes else trace.with_outputs(names)
        # No value is expected of it here, so only a crash or a hang is a failure. Known values spare reading weights.
        known = {name: trace.store.value(name) for name in trace.model.graph.outputs if name in trace.store}
        outputs = self.run(replace(example, undefined=True, known_values=[known])).answer.outputs
        names = example.model.graph.outputs
        return dict(zip(names, outputs[0])) if outputs and len(outputs[0]) == len(names) else {}

    def wrong_in_place(self, groups: Sequence[Sequence[Node]], nodes: Sequence[Node] = ()) -> Iterator[Sequence[Node]]:
        """Yields the groups that are wrong for the inputs that the target gives them in the model, or in these nodes.

        If the target does not show them, it yields them all.
        """
        trace, self.outputs = self.trace, []
        made = {name for node in nodes or trace.judged for name in node.outputs} - trace.constant
        for batch in self._batches(groups):
            reads = (name for group in batch for name in self._reads(group) if name in made)
            shown = self.observed([*reads, *(name for group in batch for name in trace.frontier(group))], nodes)
            self.outputs.append({name: shown.get(name) for name in trace.model.graph.outputs})
            yield from (group for group in batch if not shown or self._is_wrong(group, shown))

    def _batches(self, groups: Iterable[Sequence[Node]]) -> list[list[Sequence[Node]]]:
        batches, size = list[list[Sequence[Node]]](), _MOST_EXPOSED
        for group in groups:
            if size >= _MOST_EXPOSED:
                batches.append([])
                size = 0
            batches[-1].append(group)
            size += sum(map(self.trace.store.size, self.trace.frontier(group)))
        return batches

    def _reads(self, group: Sequence[Node]) -> list[str]:
        made = {name for node in group for name in node.outputs}
        return [name for node in group for name in node.reads if name not in made]

    def _is_wrong(self, group: Sequence[Node], shown: Feeds) -> bool:
        store, results = self.trace.store, self.trace.frontier(group)
        model = self.trace.cut(group, results).model
        values = {
            name: from_plain(shown[name], store.types[name]) if name in shown else store.value(name)
            for name in (*model.graph.inputs, *model.graph.initializers)
        }
        wrong = [node for node, _ in wrong_nodes(model, values, {name: shown[name] for name in results})]
        self.wrong += wrong if len(group) == 1 else []
        return bool(wrong)
