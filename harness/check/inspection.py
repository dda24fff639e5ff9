"""Judges a user's model on each target: node by node, and as a whole to its last output."""

import time
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...engine.example import Example
from ...engine.ir.graph import Node, bare
from ...engine.numerics.tensor import Feeds, Plain, to_plain
from ...oracles import wire
from ..baseline.case import Case
from ..budget import UNLIMITED, OutOfTime
from ..errors import BadInput
from ..judging.answers import against
from ..judging.blame import in_judging_order
from ..judging.observation import Observation
from ..judging.verdicts import Judgement, Verdict
from ..models.random_inputs import RandomInputs
from ..models.trace import Trace, borrowed, within_free_memory
from ..reporting.events import Checked, Noted, OutputResult
from ..reporting.tally import Tally, dtype_of
from ..running.executors import InProcessExecutor
from ..running.job import Job
from ..running.session import Session
from ..text import value_text
from . import outputs
from .diagnosis import Diagnosis, Suspect
from .findings import Findings
from .probing import Prober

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
        self._cases: defaultdict[str, dict[str, Case]] = defaultdict(dict)
        """By target: those that are found before the whole model is run."""

    def run(self, opened: Example, random_inputs: RandomInputs, expected: Mapping[str, Plain]) -> None:
        session, feeds = self._session, random_inputs.first()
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
                with within_free_memory():
                    traces = self._traces(opened, feeds, random_inputs)
                    for name in (each for each in self._targets if self._workers.target(each).adapter):
                        self._judge_whole(name, traces, expected)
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
                if piece:
                    self._tally.nodes += 1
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
        """They overlap by half, so that each shorter run lies within one."""
        nodes = [node for node in trace.judged if node.op != "Constant"]
        if trace.elements(nodes) > _SMALL_MODEL[0] or len(nodes) > _SMALL_MODEL[1]:
            return
        # opdiff's own targets run node after node, so that they hold no surprises in a longer piece.
        targets = [n for n in self._targets if (t := self._workers.target(n)).adapter and not t.keeps_functions]
        for size in dict.fromkeys(min(size, len(nodes)) for size in _WINDOWS) if targets and len(nodes) > 1 else ():
            for start in range(0, max(len(nodes) - size // 2, 1), size // 2):
                run = nodes[start : start + size]
                # What holds a part that fails would only fail again.
                clear = [
                    n for n in targets if not any(set(each.nodes) <= set(run) for each in self._suspects[n, trace])
                ]
                if clear and (piece := Prober(self._runner, clear[0], trace).by_radii(run)):
                    self._inspect(piece, trace, run, clear)

    def _borrow(self, example: Example) -> list[Plain] | None:
        """The outputs of a node that the engine has none for. A crash or a hang needs no reference values."""
        runners = [name for name in self._targets if self._workers.target(name).adapter]
        for name in runners:
            failure = self._runner.run(name, example)
            if failure.judgement.verdict.is_finding:
                self._explain(failure, example.model.graph.nodes)
        return borrowed(self._runner, example, runners)

    def _explain(self, failure: Observation, nodes: Sequence[Node]) -> None:
        named = {name for cases in self._cases.values() for name in cases}
        cases = self._findings.explain(failure, nodes, lambda case: case.name not in named)
        self._cases[failure.target] |= {case.name: case for case in cases}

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
                tally.support[
                    name, nodes[0].op, dtype_of(piece, piece.model.graph.nodes[0]), judgement.verdict.value
                ] += 1
            if not judgement.verdict.is_finding:
                tally.verdicts[name, judgement.verdict] += 1
                known[name] = judgement.verdict
            elif self._workers.target(name).adapter and not any(node in trace.nonconforming for node in nodes):
                self._suspects[name, trace].append(Suspect(nodes, seen.symptom))
            else:
                whole = (not trace.nonconforming and Prober(self._runner, name, trace).by_radii(nodes)) or piece
                self._explain(replace(seen, example=whole), nodes)
        if self._until_due.is_spent:
            self._flush()

    def _flush(self) -> None:
        self._session.count(self._tally)
        self._tally, self._until_due = Tally(), UNLIMITED.within(_SECONDS_BETWEEN_COUNTS)

    def _judge_whole(self, name: str, traces: Sequence[Trace], expected: Mapping[str, Plain]) -> None:
        whole, target, start = outputs.whole_model(traces), self._workers.target(name), time.monotonic()
        names = list(whole.model.graph.outputs)
        if not self._session.config.targets and target.keeps_functions:
            seen = Observation(name, whole, Judgement(Verdict.UNSUPPORTED))
            results = []
        else:
            timeout = self._workers.full_timeout(name) * len(traces) * (1 + len(whole.model.graph.nodes) / 100)
            is_complete = all(len(values) == len(names) for values in whole.values)
            seen = self._runner.run(name, whole if is_complete else replace(whole, undefined=True), timeout=timeout)
            if not is_complete:
                seen = replace(seen, judgement=against(whole, (), seen.answer, target))
            answer, judgement = seen.answer, seen.judgement
            results = list(outputs.results(name, target.infers, whole, traces, answer))
            if not judgement.verdict.is_finding and is_complete and judgement.verdict != Verdict.PASS:
                results = [
                    replace(each, verdict=judgement.verdict, detail=judgement.detail or each.detail) for each in results
                ]
            if answer.outputs and not target.infers and len(answer.outputs[0]) == len(names):
                results += outputs.against_expected(name, traces[0], expected, dict(zip(names, answer.outputs[0])))
            if not judgement.verdict.is_finding:
                self._tally.verdicts[
                    name, judgement.verdict if is_complete or answer.failure else Verdict.INCONCLUSIVE
                ] += 1
        self._tally.spent[name] += time.monotonic() - start
        self._session.emit(Checked(outputs=results))
        self._diagnose(name, traces, seen, results)

    def _diagnose(
        self, name: str, traces: Sequence[Trace], whole: Observation, results: Sequence[OutputResult]
    ) -> None:
        cases = dict(self._cases[name])
        for step, trace in enumerate(traces):
            has_failed = whole.judgement.verdict.is_finding and step == whole.judgement.step
            other = Judgement(Verdict.PASS if whole.fails else whole.verdict)
            diagnosis = Diagnosis(self._findings, Prober(self._runner, name, trace), cases)
            if diagnosis.run(whole if has_failed else replace(whole, judgement=other), self._suspects[name, trace]):
                why = "it is further off than rounding usually leaves it, but each node is right for its own inputs"
                excused = [each for each in results if each.against == "engine" and Verdict(each.verdict).is_finding]
                self._session.emit(
                    Checked(outputs=[replace(each, verdict=Verdict.INCONCLUSIVE, detail=why) for each in excused])
                )


def _identity(piece: Example) -> Hashable:
    """Of one node with small operands, whatever its names."""
    graph, [node] = piece.model.graph, piece.model.graph.nodes
    operands = [
        piece.steps[0].get(name, name in graph.initializers and to_plain(piece.values[0][name])) for name in node.reads
    ]
    attributes = [(k, v if isinstance(v, int | float | str | tuple) else id(v)) for k, v in node.attributes.items()]
    forms = [(node.inputs.index(name), str(graph.inputs.get(name))) for name in node.inputs]
    return hash(wire.pack([node.op, attributes, forms, operands, list(map(bool, node.outputs))]))
