"""What a batch of examples adds to a report's counts."""

import traceback
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from ...engine.example import Example
from ...engine.ir.dtypes import NAMES
from ...engine.ir.graph import Node, bare
from ...engine.numerics.tensor import Tensor
from ...generators.scope import data_of
from ..judging.verdicts import Verdict


def dtype_of(example: Example, node: Node) -> str:
    """Returns the dtype under which a node stands in the support matrix."""
    values = example.values[0]
    data = data_of(node.op, [values[name] for name in (*node.inputs, *node.outputs) if name in values])
    return NAMES[data.dtype] if data else "sequence"


@dataclass
class Tally:
    families: Counter[str] = field(default_factory=Counter)
    ops: Counter[str] = field(default_factory=Counter)
    verdicts: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By target. Failing ones are not among them: those are counted only together with their causes."""
    support: Counter[tuple[str, str, str, str]] = field(default_factory=Counter)
    """By target, operator, dtype and verdict."""
    passes: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By optimizer and pass: the models that it changed, which may be none."""
    elements: Counter[str] = field(default_factory=Counter)
    judged: Counter[str] = field(default_factory=Counter)
    """By operator: the elements of one-node models' outputs, and those of them that are not open."""
    nodes: int = 0
    """Of a user's model, which the engine has computed."""
    skipped: Counter[str] = field(default_factory=Counter)
    unconfirmed: Counter[str] = field(default_factory=Counter)
    spent: defaultdict[str, float] = field(default_factory=partial(defaultdict, float))
    """Seconds by target, and under "" those of generation."""
    faults: list[str] = field(default_factory=list)
    """Tracebacks of opdiff's own."""

    def count(self, family: str, example: Example, verdicts: Mapping[str, Verdict]) -> None:
        self.families[family] += 1
        self.ops.update(set(map(bare, example.model.ops)))
        self.count_judged(example)
        cells = [(node.op, dtype_of(example, node)) for node in example.model.graph.nodes]
        for name, verdict in verdicts.items():
            self.verdicts[name, verdict] += not verdict.is_finding
            # Of a graph that does not pass, it is not known which node the verdict is about.
            if len(cells) == 1 or verdict == Verdict.PASS:
                self.support.update((name, *cell, verdict.value) for cell in cells)

    def count_judged(self, example: Example) -> None:
        nodes, values = example.model.graph.nodes, example.values[0]
        for result in (values.get(name) for name in nodes[0].outputs) if len(nodes) == 1 else ():
            if isinstance(result, Tensor):
                self.elements[bare(nodes[0].op)] += result.size
                self.judged[bare(nodes[0].op)] += result.judged

    def fault(self, subject: object, error: BaseException) -> None:
        self.faults.append(f"{subject}\n{''.join(traceback.format_exception(error))}")
