"""Judges a user's model on each target: node by node, then in ever longer runs of nodes."""

import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ...engine.example import Example
from ...engine.ir.graph import Model, Node, bare
from ...engine.numerics.tensor import Feeds, Plain
from ...oracles.targets import WITNESSES
from ..baseline import Baseline
from ..bench import probe_on, recheck_on
from ..campaign import usable
from ..causes import Hit
from ..events import Finished, Listener, Noted, Progressed, Started
from ..finding import Finding
from ..investigate import Investigator
from ..judge import Judge
from ..plan import Plan
from ..reducer.search import Failure
from ..shard import Explored, cell_of
from .pieces import Trace, trace

# Long enough to hold what optimizers fuse, from an activation to a whole attention block.
_WINDOWS = (8, 32, 128)


class Inspection:
    def __init__(self, plan: Plan, judge: Judge, out: Path, run: str, emit: Listener) -> None:
        self._plan, self._judge, self._emit = plan, judge, emit
        self._baseline = Baseline(Path(plan.cases), out, run, emit)
        self._failed: set[str] = set()
        self._named: set[tuple[str, str]] = set()

    def run(self, model: Model, feeds: Feeds) -> None:
        probed = usable(self._plan, probe_on(self._judge, self._plan), self._emit)
        self._targets = sorted(probed, key=lambda name: name == "numpy")
        traced = trace(model, feeds, self._outputs)
        self._emit(Started({name: each.version for name, each in probed.items()}, sorted(set(map(bare, model.ops)))))
        replays = self._baseline.replays(self._targets)
        self._baseline.settle(replays, recheck_on(self._judge, replays), report=False)
        self._note_gaps(traced)
        for node in traced.judgeable:
            self._inspect(traced, [node], self._targets)
        # opdiff's own targets run node after node, so that they hold no more surprises.
        outside = [name for name in self._targets if (t := self._judge.target(name)).adapter and not t.keeps_functions]
        for size in dict.fromkeys(min(size, len(traced.judgeable)) for size in (*_WINDOWS, len(traced.judgeable))):
            # A long piece is slow to take apart, and would mostly show again what a shorter one did.
            targets = [name for name in outside if size <= _WINDOWS[0] or name not in self._failed]
            for window in traced.windows(size) if size > 1 and targets else ():
                self._inspect(traced, window, targets)
        self._note_refusals(traced, outside)
        self._emit(Finished(interrupted=False))

    def _outputs(self, example: Example) -> list[Plain] | None:
        runners = [name for name in (*self._targets, *WITNESSES) if self._judge.target(name).adapter]
        answers = (self._judge.answer(name, example) for name in runners if not self._judge.target(name).infers)
        return next((answer.outputs[0] for answer in answers if answer.outputs), None)

    def _note_gaps(self, traced: Trace) -> None:
        by_op = defaultdict(list)
        for node in traced.not_judged:
            by_op[node.op].append(node)
        for first, *others in by_op.values():
            more = f" and {len(others)} more" if others else ""
            self._emit(Noted(f"not judged: {first}{more}: {traced.not_judged[first]}"))

    def _note_refusals(self, traced: Trace, targets: Sequence[str]) -> None:
        """With nodes that the engine lacks, no piece was the whole model."""
        for name in targets if traced.not_judged else ():
            answer = self._judge.answer(name, traced.whole)
            if answer.failure and name not in self._failed:
                self._emit(Noted(f"{name} gives {answer.failure} on the whole model: {answer.message[:300]}"))

    def _inspect(self, traced: Trace, nodes: Sequence[Node], targets: Sequence[str]) -> None:
        example = traced.piece(nodes)
        if example is None:
            return
        explored = Explored()
        explored.families["check"] = 1
        explored.ops.update({bare(node.op) for node in nodes})
        for name in targets:
            start = time.monotonic()
            judgement = self._judge.verdict(name, example)
            explored.verdicts[name, judgement.verdict.value] += 1
            if len(nodes) == 1:
                op, _, dtype, _ = cell_of(example, nodes[0])
                explored.support[name, op, dtype, judgement.verdict.value] += 1
            if judgement.verdict.is_finding:
                self._failed.add(name)
                self._explain(name, Failure(example, judgement), nodes)
            explored.spent[name] = time.monotonic() - start
        self._emit(Progressed(explored))

    def _explain(self, name: str, failure: Failure, nodes: Sequence[Node]) -> None:
        known = {each: list(cases) for each, cases in self._baseline.known.items()}
        for cause in Investigator(self._judge, self._targets, known, self._plan.reduce_seconds).causes(name, failure):
            self._baseline.record(cause)
            case = cause.case if isinstance(cause, Hit) else cause.case.name if isinstance(cause, Finding) else None
            if case and (name, case) not in self._named:
                self._named.add((name, case))
                place = f"at {nodes[0]}" if len(nodes) == 1 else f"between {nodes[0]} and {nodes[-1]}"
                self._emit(Noted(f"{name} first goes wrong {place}: {failure.judgement.detail[:200]} (case {case})"))
