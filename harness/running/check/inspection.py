"""Judges a user's model on each target: node by node, and as a whole to its last output."""

import time
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ....engine.example import Example
from ....engine.ir.graph import Node, bare
from ....engine.numerics.tensor import Feeds, Plain, to_plain
from ....oracles import wire
from ...baseline.case import Case
from ...baseline.failure import Failure
from ...budget import UNLIMITED, OutOfTime
from ...errors import BadInput
from ...judging.answers import against
from ...judging.blame import in_judging_order
from ...judging.verdicts import Judgement, Verdict
from ...reporting.events import Checked, Noted, OutputResult
from ...reporting.tally import Tally
from ...text import value_text
from ..bench import Bench
from ..pools import Pool
from ..session import Session
from ..shard import cell_of
from . import outputs
from .diagnosis import Diagnosis, Suspect, explain
from .invention import Inventor
from .probing import Prober
from .trace import Trace, borrowed, within_free_memory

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
        self._pool = Pool(Bench(session.plan, session.is_stopped, keeps_cause=True))
        self._judge, self._tally, self._until_due = self._pool.bench.judge, Tally(), UNLIMITED.within(0)
        self._suspects: defaultdict[tuple[str, Trace], list[Suspect]] = defaultdict(list)
        self._verdicts: dict[Hashable, dict[str, Judgement]] = {}
        self._cases: defaultdict[str, dict[str, Case]] = defaultdict(dict)
        """By target: those that are found before the whole model is run."""

    def run(self, opened: Example, inventor: Inventor, expected: Mapping[str, Plain]) -> None:
        session, feeds = self._session, inventor.first()
        for name in inventor.names[:_INPUTS_NAMED]:
            session.emit(Noted(f"made up input {name}: {value_text(feeds[name])[:80]}"))
        if others := inventor.names[_INPUTS_NAMED:]:
            session.emit(Noted(f"made up {len(others)} more inputs"))
        try:
            with self._pool:
                session.start_targets(self._pool)
                session.begin(sorted(set(map(bare, opened.model.ops))))
                session.review_cases(self._pool)
                self._targets = in_judging_order(session.targets)
                with within_free_memory():
                    traces = self._traces(opened, feeds, inventor)
                    for name in (each for each in self._targets if self._judge.target(each).adapter):
                        self._judge_whole(name, traces, expected)
                self._flush()
        except OutOfTime:
            if not session.report.unexplained:
                raise BadInput("interrupted before the whole model was checked") from None

    def _traces(self, opened: Example, feeds: Feeds, inventor: Inventor) -> list[Trace]:
        traces, steps = list[Trace](), _STEPS if inventor.has_steps else 1
        self._session.emit(Checked(nodes=steps * len(opened.model.graph.nodes)))
        while True:
            traces.append(trace := Trace(opened, feeds, self._scratch))
            for node, piece in trace.steps(self._borrow, self._judge.check_time):
                if piece:
                    self._tally.nodes += 1
                    self._inspect(piece, trace, [node], self._targets)
                del piece
            self._inspect_runs(trace)
            self._note_odd_nodes(trace)
            if len(traces) == steps or not all(name in trace.shelf for name in opened.model.graph.outputs):
                return traces
            feeds = inventor.following({name: trace.shelf.plain(name) for name in opened.model.graph.outputs})

    def _note_odd_nodes(self, trace: Trace) -> None:
        for label, reasons in (
            ("not judged", trace.not_judged),
            ("bends the specification, and is read as runtimes do", trace.bent),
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
        targets = [n for n in self._targets if (t := self._judge.target(n)).adapter and not t.keeps_functions]
        for size in dict.fromkeys(min(size, len(nodes)) for size in _WINDOWS) if targets and len(nodes) > 1 else ():
            for start in range(0, max(len(nodes) - size // 2, 1), size // 2):
                run = nodes[start : start + size]
                # What holds a part that fails would only fail again.
                clear = [
                    n for n in targets if not any(set(each.nodes) <= set(run) for each in self._suspects[n, trace])
                ]
                if clear and (piece := Prober(self._judge, clear[0], trace).by_radii(run)):
                    self._inspect(piece, trace, run, clear)

    def _borrow(self, example: Example) -> list[Plain] | None:
        """The outputs of a node that the engine has none for. A crash or a hang needs no reference values."""
        runners = [name for name in self._targets if self._judge.target(name).adapter]
        for name in runners:
            failure = Failure(name, example, self._judge.verdict(name, example))
            if failure.judgement.verdict.is_finding:
                self._explain(failure, example.model.graph.nodes)
        return borrowed(self._judge, example, runners)

    def _explain(self, failure: Failure, nodes: Sequence[Node]) -> None:
        named = {name for cases in self._cases.values() for name in cases}
        cases = explain(self._session, self._pool, failure, nodes, lambda case: case.name not in named)
        self._cases[failure.target] |= {case.name: case for case in cases}

    def _inspect(self, piece: Example, trace: Trace, nodes: Sequence[Node], targets: Sequence[str]) -> None:
        tally, is_single = self._tally, len(nodes) == 1
        tally.families["check"] += 1
        tally.ops.update({bare(node.op) for node in nodes})
        known = self._verdicts.setdefault(_identity(piece), {}) if is_single and piece.largest <= _SMALL_PIECE else {}
        if is_single:
            tally.count_judged(piece)
        for name in targets:
            if not self._session.plan.targets and self._judge.is_too_large(name, piece):
                tally.skipped[name] += 1
                continue
            start = time.monotonic()
            judgement = known.get(name) or self._judge.verdict(name, piece)
            tally.spent[name] += time.monotonic() - start
            if is_single:
                tally.support[
                    name, nodes[0].op, cell_of(piece, piece.model.graph.nodes[0])[2], judgement.verdict.value
                ] += 1
            if not judgement.verdict.is_finding:
                tally.verdicts[name, judgement.verdict] += 1
                known[name] = Judgement(judgement.verdict)
            elif self._judge.target(name).adapter and not any(node in trace.bent for node in nodes):
                self._suspects[name, trace].append(Suspect(nodes, Failure(name, piece, judgement).symptom))
            else:
                whole = (not trace.bent and Prober(self._judge, name, trace).by_radii(nodes)) or piece
                self._explain(Failure(name, whole, judgement), nodes)
        self._judge.forget()
        if self._until_due.is_spent:
            self._flush()

    def _flush(self) -> None:
        self._session.record(self._tally)
        self._tally, self._until_due = Tally(), UNLIMITED.within(_SECONDS_BETWEEN_COUNTS)

    def _judge_whole(self, name: str, traces: Sequence[Trace], expected: Mapping[str, Plain]) -> None:
        whole, target, start = outputs.whole_model(traces), self._judge.target(name), time.monotonic()
        names = list(whole.model.graph.outputs)
        if not self._session.plan.targets and target.keeps_functions:
            seen = Failure(name, whole, Judgement(Verdict.UNSUPPORTED))
            results = []
        else:
            timeout = self._judge.full_timeout(name) * len(traces) * (1 + len(whole.model.graph.nodes) / 100)
            answer = self._judge.answer(name, whole, timeout)
            is_complete = all(len(values) == len(names) for values in whole.values)
            judgement = self._judge.verdict(name, whole, timeout) if is_complete else against(whole, (), answer, target)
            results = list(outputs.results(name, target.infers, whole, traces, answer))
            if not judgement.verdict.is_finding and is_complete and judgement.verdict != Verdict.PASS:
                results = [
                    replace(each, verdict=judgement.verdict, detail=judgement.detail or each.detail) for each in results
                ]
            if answer.outputs and not target.infers and len(answer.outputs[0]) == len(names):
                results += outputs.against_expected(name, traces[0], expected, dict(zip(names, answer.outputs[0])))
            seen = Failure(name, whole if is_complete else replace(whole, undefined=True), judgement)
            if not judgement.verdict.is_finding:
                self._tally.verdicts[
                    name, judgement.verdict if is_complete or answer.failure else Verdict.INCONCLUSIVE
                ] += 1
        self._tally.spent[name] += time.monotonic() - start
        self._session.emit(Checked(outputs=results))
        self._diagnose(name, traces, seen, results)

    def _diagnose(self, name: str, traces: Sequence[Trace], whole: Failure, results: Sequence[OutputResult]) -> None:
        cases = dict(self._cases[name])
        for step, trace in enumerate(traces):
            has_failed = whole.judgement.verdict.is_finding and step == whole.judgement.step
            other = Judgement(
                Verdict.PASS if whole.judgement.verdict.is_finding else whole.judgement.verdict,
                answer=whole.judgement.answer,
            )
            diagnosis = Diagnosis(self._session, self._pool, Prober(self._judge, name, trace), cases)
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
