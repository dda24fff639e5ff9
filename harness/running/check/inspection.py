"""Judges a user's model on each target: node by node, then in ever longer runs of nodes."""

import resource
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import psutil

from ....engine.example import Example
from ....engine.ir.graph import Model, Node, bare
from ....engine.numerics.tensor import Feeds, Plain
from ....oracles.targets import WITNESSES
from ...baseline.case import Status
from ...baseline.failure import Failure
from ...budget import OutOfTime
from ...errors import BadInput
from ...judging.blame import in_judging_order
from ...judging.symptom import Symptom
from ...judging.verdicts import Verdict
from ...reporting.events import Noted
from ...reporting.tally import Tally
from ...text import value_text
from ...triage.causes import Hit
from ..bench import Bench
from ..pools import Pool
from ..session import Session
from ..shard import Failed, cell_of
from .pieces import Trace, trace

# Long enough to hold what optimizers fuse, from an activation to a whole attention block.
_WINDOWS = (8, 32, 128)


@contextmanager
def _within_free_memory() -> Iterator[None]:
    """A kernel's scratch arrays may dwarf its result. Asking for too much must fail, not get a process killed."""
    before, free = resource.getrlimit(resource.RLIMIT_DATA), psutil.virtual_memory().available
    if before[0] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + free, before[1]))
    try:
        yield
    except MemoryError as error:
        raise BadInput(f"cannot check the model: it is past the limit of this machine's free memory. {error}") from None
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


class Inspection:
    def __init__(self, session: Session) -> None:
        self._session, self._pool = session, Pool(Bench(session.plan, session.is_stopped, keeps_operators=True))
        self._judge = self._pool.bench.judge
        self._red: set[str] = set()
        self._named: set[tuple[str, str]] = set()
        self._fatal: set[tuple[str, Symptom]] = set()

    def run(self, model: Model, feeds: Feeds, invented: Sequence[str]) -> None:
        for name in invented:
            self._session.emit(Noted(f"made up input {name}: {value_text(feeds[name])[:80]}"))
        try:
            with self._pool:
                self._session.start_targets(self._pool)
                self._session.begin(sorted(set(map(bare, model.ops))))
                self._session.review_cases(self._pool)
                self._targets = in_judging_order(self._session.targets)
                # opdiff's own targets run node after node, so that they hold no surprises in a longer piece.
                self._outside = [
                    n for n in self._targets if (t := self._judge.target(n)).adapter and not t.keeps_functions
                ]
                with _within_free_memory():
                    self._walk(trace(model, feeds, self._borrow, self._judge.check_time))
        except OutOfTime:
            if not self._session.report.unexplained:
                raise BadInput("interrupted before the whole model was checked") from None

    def _walk(self, traced: Trace) -> None:
        by_op = defaultdict(list)
        for node in traced.not_judged:
            by_op[node.op].append(node)
        for first, *others in by_op.values():
            more = f" and {len(others)} more" if others else ""
            self._session.emit(Noted(f"not judged: {first}{more}: {traced.not_judged[first]}"))
        for node in traced.judgeable:
            self._inspect(traced.piece([node]), self._targets)
        for size in dict.fromkeys(min(size, len(traced.judgeable)) for size in (*_WINDOWS, len(traced.judgeable))):
            # A long piece is slow to take apart. It waits until the findings of shorter ones are settled.
            targets = [name for name in self._outside if size <= _WINDOWS[0] or name not in self._red]
            for window in traced.windows(size) if size > 1 and targets else ():
                self._inspect(traced.piece(window), targets)
        # With nodes that the engine lacks, no piece was the whole model.
        if traced.not_judged or traced.has_gaps:
            whole = Example(traced.whole.model, traced.whole.steps, undefined=True)
            for name, refusal in self._inspect(whole, self._outside).items():
                self._session.emit(Noted(f"{name} refuses the whole model: {refusal[:300]}"))

    def _borrow(self, example: Example) -> list[Plain] | None:
        """The outputs of a node that the engine lacks. A crash or a hang needs no reference values."""
        runners = [name for name in self._targets if self._judge.target(name).adapter]
        self._inspect(example, runners)
        answers = (self._judge.answer(n, example) for n in (*runners, *WITNESSES) if not self._judge.target(n).infers)
        return next((answer.outputs[0] for answer in answers if answer.outputs), None)

    def _inspect(self, example: Example | None, targets: Sequence[str]) -> dict[str, str]:
        """Returns the errors with which targets refuse a model that has no reference values."""
        if example is None:
            return {}
        nodes, refusals = example.model.graph.nodes, {}
        tally = Tally()
        tally.families["check"] = 1
        tally.ops.update({bare(node.op) for node in nodes})
        if len(nodes) == 1 and not example.undefined:
            tally.count_judged(example)
        self._session.record(tally)
        for name in targets:
            tally, start = Tally(), time.monotonic()
            failure = Failure(name, example, self._judge.verdict(name, example))
            verdict = failure.judgement.verdict
            tally.spent[name] = time.monotonic() - start
            if example.undefined:
                if verdict == Verdict.PASS and (answer := self._judge.answer(name, example)).failure:
                    refusals[name] = answer.message
                # A node that crashes by itself is reason enough for the whole model to do the same.
                is_repeat = len(nodes) > 1 and (name, failure.symptom) in self._fatal
                verdict = Verdict.INCONCLUSIVE if verdict == Verdict.PASS or is_repeat else verdict
            elif len(nodes) == 1:
                tally.support[name, nodes[0].op, cell_of(example, nodes[0])[2], verdict.value] += 1
            tally.verdicts[name, verdict] += not verdict.is_finding
            if verdict.is_finding:
                self._explain(failure, tally, nodes)
            else:
                self._session.record(tally)
        return refusals

    def _explain(self, failure: Failure, tally: Tally, nodes: Sequence[Node]) -> None:
        session, name = self._session, failure.target
        self._fatal.add((name, failure.symptom))
        causes = self._pool.bench.triage(session.targets, session.keeper.known).at_first_sight(
            failure, None, tally.fault
        )
        session.record(tally, [Failed(name, failure.judgement.verdict, causes)])
        place = f"at {nodes[0]}" if len(nodes) == 1 else f"between {nodes[0]} and {nodes[-1]}"
        for case in [
            *(each.case for each in causes if isinstance(each, Hit)),
            *(s.case for s in session.drain(self._pool)),
        ]:
            self._red.update([name] if case.status != Status.ACCEPTED else [])
            if (name, case.name) not in self._named:
                self._named.add((name, case.name))
                session.emit(
                    Noted(f"{name} first goes wrong {place}: {failure.judgement.detail[:200]} (case {case.name})")
                )
