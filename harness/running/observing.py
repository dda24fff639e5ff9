"""Notes what a shard's examples teach: what each target supports, and how each family and operator has paid."""

import re
from collections.abc import Collection, Mapping

from ...engine.example import Example
from ...engine.ir.graph import bare
from ...generators.seeded import Recipe
from ..judging.verdicts import Verdict
from .novelty import Novelty
from .shard import Cell, Explored, cell_of
from .support import Outcome


class Observer:
    def __init__(self, result: Explored, outside: Collection[str], novelty: Novelty | None) -> None:
        """`outside` are the targets that are not opdiff's own. A run that is not steered needs no `novelty`."""
        self._result, self._outside, self._novelty = result, outside, novelty

    def judged(self, recipe: Recipe, example: Example, verdicts: Mapping[str, Verdict], cells: list[Cell]) -> None:
        arm = self._result.arms[recipe[:2]]
        arm.examples += 1
        arm.news += self._novelty.of(recipe[:2], example, cells) if self._novelty else 0
        arm.failures += sum(verdict.is_finding for verdict in verdicts.values())
        arm.judged += not self._outside or any(
            verdicts.get(name, Verdict.UNSUPPORTED) != Verdict.UNSUPPORTED for name in self._outside
        )
        for name, verdict in verdicts.items():
            # Of a graph that does not pass, it is not known which node the verdict is about.
            for op, version, dtype, _ in cells if len(cells) == 1 or verdict == Verdict.PASS else ():
                self._result.tally.support[name, op, dtype, verdict.value] += 1
                self._result.support[name][(op, version, dtype), _outcome(verdict)] += 1

    def refused(self, name: str, example: Example, message: str) -> None:
        """Of a graph, that counts against the one form that the message names, if there is one."""
        words, nodes = set(re.findall(r"\w+", message)), example.model.graph.nodes
        named = {cell_of(example, node)[:3] for node in nodes if nodes[1:] and bare(node.op) in words}
        self._result.support[name].update((form, "refused") for form in named if len(named) == 1)


def _outcome(verdict: Verdict) -> Outcome:
    return "refused" if verdict == Verdict.UNSUPPORTED else "failed" if verdict.is_finding else "passed"
