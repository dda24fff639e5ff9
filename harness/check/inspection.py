"""Judges a user's model on each target: node by node, and as a whole to its last output."""

import time
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path

from ...engine.example import Example
from ...engine.ir.graph import Node, bare
from ...engine.numerics.tensor import Feeds, Plain, to_plain
from ...engine.trace.trace import Trace
from ...generators.model_inputs import RandomInputs
from ...oracles import wire
from ..budget import UNLIMITED, OutOfTime
from ..errors import BadInput
from ..judging.blame import in_judging_order
from ..judging.observation import Observation
from ..judging.verdicts import Judgement, Verdict
from ..models.limit import Limit
from ..models.tracing import borrowed, within_limits
from ..reporting.events import Checked, Noted, OutputResult
from ..reporting.tally import Tally, dtype_of
from ..running.executors import InProcessExecutor
from ..running.job import Job
from ..running.session import Session
from ..text import value_text
from .diagnosis import Diagnosis
from .findings import Findings
from .probing import Prober, Suspect, by_radii
from .whole_model import WholeModel
from .workaround import find_workaround

_STEPS = 3
# Long enough to hold what optimizers fuse, from an activation to a whole attention block.
_WINDOWS = (8, 32, 128)
_SMALL_MODEL = 2**22, 2000
"""In elements and nodes. Up to here, runs of nodes are judged by their radii too, which costs six more passes."""
_SMALL_PIECE = 2**12
_INPUTS_NAMED = 6
_SECONDS_BETWEEN_COUNTS = 0.5


class Inspection:
    def __init__(self, session: Session, scratch: Path) -> None:
        self._session, self._scratch = session, scratch
        self._job = Job(session.config, session.is_stopped, keeps_cause=True)
        self._workers, self._tally, self._until_due = self._job.workers, Tally(), UNLIMITED.within(0)
        self._suspects: defaultdict[tuple[str, Trace], list[Suspect]] = defaultdict(list)
        self._verdicts: dict[Hashable, dict[str, Verdict]] = {}

    def run(self, opened: Example, random_inputs: RandomInputs, expected: Feeds, limit: Limit | None) -> None:
        session = self._session
        with within_limits():
            feeds = random_inputs.first()
        for name in random_inputs.names[:_INPUTS_NAMED]:
            session.emit(Noted(f"made up input {name}: {value_text(feeds[name])[:80]}"))
        if others := random_inputs.names[_INPUTS_NAMED:]:
            session.emit(Noted(f"made up {len(others)} more inputs"))
        try:
            with InProcessExecutor(self._job) as executor:
                session.start(executor)
                session.begin(sorted(set(map(bare, opened.model.ops))))
                self._findings = Findings(session, self._job)
                self._runner = self._findings.runner
                self._targets = in_judging_order(session.targets)
                with within_limits():
                    whole = WholeModel(self._runner, self._traces(opened, feeds, random_inputs), expected, limit)
                    for name in self._targets:
                        # Unless they are named, opdiff's own targets only witness for single nodes.
                        target = self._workers.target(name)
                        if session.config.targets or (target.adapter and not target.keeps_functions):
                            self._judge_whole(name, whole)
                    self._findings.explain_the_rest()
                self._flush()
        except OutOfTime:
            if not session.report.unexplained:
                raise BadInput("interrupted before the whole model was checked") from None

    def _traces(self, opened: Example, feeds: Feeds, random_inputs: RandomInputs) -> list[Trace]:
        traces, steps = list[Trace](), _STEPS if random_inputs.has_steps else 1
        self._session.emit(Checked(nodes=steps * len(opened.model.graph.nodes)))
        while True:
            traces.append(trace := Trace(opened, feeds, self._scratch))
            for node, piece in trace.steps(self._borrow, self._workers.check_time):
                self._tally.nodes += node not in trace.not_judged
                if piece:
                    self._inspect(piece, trace, [node], self._targets)
                del piece
            self._inspect_runs(trace)
            self._note_odd_nodes(trace)
            if len(traces) == steps or not all(name in trace.store for name in opened.model.graph.outputs):
                return traces
            feeds = random_inputs.following({name: trace.store.plain(name) for name in opened.model.graph.outputs})

    def _note_odd_nodes(self, trace: Trace) -> None:
        for label, reasons in (
            ("not judged", trace.not_judged),
            ("bends the specification, and is read as runtimes do", trace.nonconforming),
        ):
            by_op = defaultdict(list)
            for node in reasons:
                by_op[node.op].append(node)
            for first, *others in by_op.values():
                more = f" and {len(others)} more" if others else ""
                self._session.emit(Noted(f"{label}: {first}{more}: {reasons[first].removeprefix(f'{first}: ')}"))

    def _inspect_runs(self, trace: Trace) -> None:
        """Judges runs of nodes. They overlap by half, so that each shorter run lies within one."""
        nodes = [node for node in trace.judged if node.op != "Constant"]
        if trace.elements(nodes) > _SMALL_MODEL[0] or len(nodes) > _SMALL_MODEL[1]:
            return
        # opdiff's own targets run node after node, so that they hold no surprises in a longer piece.
        targets = [n for n in self._targets if (t := self._workers.target(n)).adapter and not t.keeps_functions]
        for size in dict.fromkeys(min(size, len(nodes)) for size in _WINDOWS) if targets and len(nodes) > 1 else ():
            for start in range(0, max(len(nodes) - size // 2, 1), size // 2):
                run = nodes[start : start + size]
                # What holds a part that fails would only fail again.
                clear = [n for n in targets if not any(set(s.nodes) <= set(run) for s in self._suspects[n, trace])]
                if clear and (piece := by_radii(trace, run)):
                    self._inspect(piece, trace, run, clear)

    def _borrow(self, example: Example) -> list[Plain] | None:
        """Gets the outputs of a node that the engine cannot compute from a target, and records a crash or a hang."""
        runners = [name for name in self._targets if self._workers.target(name).adapter]
        for name in runners:
            failure = self._runner.run(name, example)
            if failure.judgement.verdict.is_finding:
                self._findings.explain(failure, example.model.graph.nodes)
        return borrowed(self._runner, example, runners)

    def _inspect(self, piece: Example, trace: Trace, nodes: Sequence[Node], targets: Sequence[str]) -> None:
        tally, is_single = self._tally, len(nodes) == 1
        tally.families["check"] += 1
        tally.ops.update({bare(node.op) for node in nodes})
        known = self._verdicts.setdefault(_identity(piece), {}) if is_single and piece.largest <= _SMALL_PIECE else {}
        if is_single:
            tally.count_judged(piece)
        for name in targets:
            if not self._session.config.targets and self._workers.is_too_large(name, piece):
                tally.skipped[name] += 1
                continue
            start = time.monotonic()
            seen = Observation(name, piece, Judgement(known[name])) if name in known else self._runner.run(name, piece)
            judgement = seen.judgement
            tally.spent[name] += time.monotonic() - start
            if is_single:
                dtype = dtype_of(piece, piece.model.graph.nodes[0])
                tally.support[name, nodes[0].op, dtype, judgement.verdict.value] += 1
            if not judgement.verdict.is_finding:
                tally.verdicts[name, judgement.verdict] += 1
                known[name] = judgement.verdict
            elif self._workers.target(name).adapter and not any(node in trace.nonconforming for node in nodes):
                self._suspects[name, trace].append(Suspect(nodes, seen.symptom))
            else:
                whole = (not trace.nonconforming and by_radii(trace, nodes)) or piece
                self._findings.explain(replace(seen, example=whole), nodes)
        if self._until_due.is_spent:
            self._flush()

    def _flush(self) -> None:
        self._session.count(self._tally)
        self._tally, self._until_due = Tally(), UNLIMITED.within(_SECONDS_BETWEEN_COUNTS)

    def _judge_whole(self, name: str, whole: WholeModel) -> None:
        probers = [Prober(self._findings, name, trace, self._suspects[name, trace]) for trace in whole.traces]
        start = time.monotonic()
        seen = probers[0].run(whole.example)
        results = whole.results(seen, probers)
        rows = whole.with_expected(seen, results)
        wrong = [each for each in results if Verdict(each.verdict).is_finding]
        if seen.fails and not wrong:
            self._findings.excuse(whole.example)
        if not (seen.fails and wrong):
            verdicts = (verdict for each in rows if not (verdict := Verdict(each.verdict)).is_finding)
            self._tally.verdicts[name, next((each for each in verdicts if each != Verdict.PASS), Verdict.PASS)] += 1
        self._tally.spent[name] += time.monotonic() - start
        self._session.emit(Checked(outputs=rows))
        if whole.limit and all(each.verdict == Verdict.PASS for each in rows):
            self._findings.within_limit.add(name)
        elif self._workers.target(name).adapter:
            self._diagnose(whole, probers, seen if seen.fails and wrong else None, rows)
        elif seen.fails:
            self._findings.explain(seen, whole.example.model.graph.nodes)

    def _diagnose(
        self, whole: WholeModel, probers: Sequence[Prober], failure: Observation | None, rows: Sequence[OutputResult]
    ) -> None:
        name, step = probers[0].name, failure.judgement.step if failure else 0
        diagnoses = list(map(Diagnosis, probers))
        for at in sorted(range(len(probers)), key=lambda at: at != step):
            diagnoses[at].run(failure if at == step else None)
        if failure and (cases := diagnoses[step].cases):
            first = next((case for case in cases if case.verdict == failure.verdict), cases[0])
            wrong = (each for each in rows if Verdict(each.verdict).is_finding)
            self._session.emit(Checked(outputs=[replace(each, case=first.name) for each in wrong]))
        if failure or rows[0].verdict == Verdict.UNSUPPORTED:
            path = self._session.report.settings["model"]
            found = find_workaround(self._findings, whole, name, path, probers[step].without)
            self._session.emit(found or Noted(f"no workaround that was tried cures the model on {name}"))


def _identity(piece: Example) -> Hashable:
    """Returns a key for one node with small operands, which does not depend on its names."""
    graph, [node] = piece.model.graph, piece.model.graph.nodes
    operands = [
        piece.steps[0].get(name, name in graph.initializers and to_plain(piece.values[0][name])) for name in node.reads
    ]
    attributes = [(k, v if isinstance(v, int | float | str | tuple) else id(v)) for k, v in node.attributes.items()]
    forms = [(node.inputs.index(name), str(graph.inputs.get(name))) for name in node.inputs]
    return hash(wire.pack([node.op, attributes, forms, operands, list(map(bool, node.outputs))]))
