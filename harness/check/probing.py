"""Runs parts of a user's model on one target, to find the part that makes the whole fail."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...engine.errors import InvalidModel, UnsupportedModel
from ...engine.example import Example, complete
from ...engine.ir.graph import Node
from ...engine.numerics.tensor import Plain, from_plain
from ..judging.observation import Observation
from ..judging.per_node import exposed, wrong_nodes
from ..judging.runner import Runner
from ..models.trace import Trace
from ..reducing.passes.candidates import pruned, with_leaves

_MOST_NODES, _MOST_ELEMENTS = 200, 2**26
"""Of a part that is judged by its radii, which takes all its values at once."""
_MOST_EXPOSED = 2**27


def _first(fails: Callable[[int], object], passing: int, failing: int) -> int:
    """A number at which it fails, next to one at which it does not."""
    while abs(failing - passing) > 1:
        middle = (passing + failing) // 2
        passing, failing = (passing, middle) if fails(middle) else (middle, failing)
    return failing


class Prober:
    def __init__(self, runner: Runner, name: str, trace: Trace) -> None:
        self.runner, self.name, self.trace = runner, name, trace
        self.without: list[str] = []
        """The optimizer's passes that are left out."""

    def judged(self, example: Example) -> Observation:
        timeout = self.runner.workers.full_timeout(self.name) * (1 + len(example.model.graph.nodes) / 100)
        return self.runner.run(self.name, example, timeout=timeout, without=self.without)

    def by_sensitivity(self, nodes: Sequence[Node]) -> Observation | None:
        """The failure of these nodes as a model, if they have one."""
        if not (outputs := self.trace.frontier(nodes)):
            return None
        seen = self.judged(replace(self.trace.cut(nodes, outputs), known_values=[self.trace.bounded(outputs)]))
        return seen if seen.fails else None

    def by_radii(self, nodes: Sequence[Node], outputs: Sequence[str] = ()) -> Example | None:
        """With its weights inside. None if it is too large, or its radii grow until a shape or an index is in doubt."""
        if len(nodes) > _MOST_NODES or self.trace.elements(nodes) > _MOST_ELEMENTS:
            return None
        unread = [name for node in nodes for name in node.outputs if name and name not in self.trace.readers]
        part = self.trace.cut(
            nodes, outputs or [*self.trace.frontier(nodes), *unread] or filter(None, nodes[-1].outputs)
        )
        try:
            return complete(*pruned(with_leaves(part, lambda _, array: array)))
        except (InvalidModel, UnsupportedModel):
            return None

    def narrowed(self, nodes: Sequence[Node], seen: Observation) -> tuple[list[Node], Observation]:
        """The shortest run of these nodes that fails as they do, found by halving."""
        found = {(0, len(nodes)): seen}

        def fails(start: int, end: int) -> bool:
            part = self.by_sensitivity(nodes[start:end])
            # A wrong value may show as a wrong shape further on, or be refused there.
            if part and (
                part.judgement.verdict.is_wrong_result
                or replace(part.symptom, outputs=frozenset()).covers(seen.symptom.anywhere)
            ):
                found[start, end] = part
            return (start, end) in found

        end = _first(lambda at: fails(0, at), 0, len(nodes))
        start = _first(lambda at: fails(at, end), end, 0)
        part, inside = found[start, end], set(nodes[start:end])
        sources = self.trace.ancestors([part.judgement.output], inside.__contains__)
        # Another reader of an intermediate may be what the failure needs.
        smaller = self.by_sensitivity(sources) if 0 < len(sources) < len(inside) else None
        return (sources, smaller) if smaller else (list(nodes[start:end]), part)

    def confirmed(self, nodes: Sequence[Node]) -> tuple[Observation | None, Observation | None]:
        """The failure that radii show in these nodes, as they are or with each result exposed; and what they give."""
        plain = self.by_radii(nodes)
        if not plain:
            return None, None
        seen = self.judged(plain)
        if seen.fails:
            return seen, seen
        shown = self.judged(exposed(plain))
        return shown if shown.fails else None, seen

    def strays_in_place(self, nodes: Sequence[Node], within: Sequence[Node]) -> bool:
        """Whether their results are wrong for the inputs that the target gives them as part of a larger model."""
        inside = {name for node in nodes for name in node.outputs}
        reads = [name for node in nodes for name in node.reads if name not in inside]
        results = self.trace.frontier(nodes)
        observed = self._observed(within, [*reads, *results])
        return not results or observed is None or self._strays(nodes, observed, results)

    def is_rounding(self, nodes: Sequence[Node], seen: Observation) -> bool:
        """Whether the target gives the same with every result exposed, and each follows from its own node's inputs."""
        made = [name for node in nodes for name in node.outputs if name]
        observed = self._observed(nodes, made) if sum(map(self.trace.store.size, made)) <= _MOST_EXPOSED else None
        failed = seen.judgement
        if observed is None or failed.output not in observed:
            return False
        before = seen.answer.outputs[0][list(seen.example.model.graph.outputs).index(failed.output)]
        is_same = np.array_equal(before, observed[failed.output])
        return is_same and not any(self._strays([node], observed, node.outputs) for node in nodes)

    def _observed(self, nodes: Sequence[Node], names: Sequence[str]) -> dict[str, Plain] | None:
        """The target's own values, of those among the names that these nodes compute."""
        made = {name for node in nodes for name in node.outputs} - self.trace.constant
        outputs = list(dict.fromkeys([*self.trace.frontier(nodes), *filter(made.__contains__, names)]))
        # No value is expected of it here, so only a crash or a hang is a failure.
        answer = self.judged(replace(self.trace.cut(nodes, outputs), undefined=True)).answer if outputs else None
        return dict(zip(outputs, answer.outputs[0])) if answer and answer.outputs else None

    def _strays(self, nodes: Sequence[Node], observed: Mapping[str, Plain], results: Sequence[str]) -> bool:
        store, made = self.trace.store, {name for node in nodes for name in node.outputs}
        values = {
            name: from_plain(observed[name], store.types[name]) if name in observed else store.value(name)
            for name in {name for node in nodes for name in node.reads} - made
        }
        model = replace(self.trace.model, graph=replace(self.trace.model.graph, nodes=tuple(nodes)))
        return any(wrong_nodes(model, values, {name: observed[name] for name in results if name in observed}))
