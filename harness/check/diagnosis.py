"""Finds out why a user's model fails on one target, and confirms that the causes account for all of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...engine.ir.graph import Node
from ..baseline.case import Case, Status
from ..budget import UNLIMITED
from ..judging.observation import Observation
from ..judging.verdicts import Verdict
from ..reducing.predicate import Predicate
from ..reporting.events import Noted
from ..text import count
from ..triage.isolate import culprits
from .probing import Prober, Suspect

_MOST_ROUNDS = 8


@dataclass
class Diagnosis:
    prober: Prober
    cases: list[Case] = field(default_factory=list)
    """In the order in which the target meets them."""
    _removed: set[Node] = field(default_factory=set)

    def run(self, whole: Observation | None) -> None:
        """Finds and reduces the causes. `whole` is the failure of the model as it is, if it has one."""
        trace = self.prober.trace
        # Without the nodes that are not judged, the rest may show a failure that the outputs cannot.
        is_cured = not (whole or trace.not_judged) or self._take_out_causes(whole)
        self._weigh([each for each in self._left() if each.symptom.verdict.is_wrong_result])
        if whole and not (self.cases and (is_cured or any(case.status != Status.ACCEPTED for case in self.cases))):
            self._blame_the_whole(whole)
        elif whole and whole.verdict.is_fatal and all(case.verdict != whole.verdict for case in self.cases):
            # Taking out a node that is merely wrong may stop a crash by chance.
            self._blame_the_whole(whole)
        elif whole and is_cured:
            cures = [f"without {', '.join(self.prober.without)}"] if self.prober.without else []
            cures += [f"with {count(len(self._removed), 'node')} taken out"] if self._removed else []
            self._note(f"gets the model right {' and '.join(cures)}, so that is the whole cause")

    def _note(self, text: str) -> None:
        self.prober.findings.session.emit(Noted(f"{self.prober.name} {text}"))

    def _left(self) -> list[Suspect]:
        return [each for each in self.prober.suspects if self._removed.isdisjoint(each.nodes)]

    def _rest(self) -> list[Node]:
        return [node for node in self.prober.trace.judged if node not in self._removed]

    def _take_out_causes(self, whole: Observation | None) -> bool:
        """Explains one failure after another. Returns whether the rest of the model is then right."""
        for _ in range(_MOST_ROUNDS):
            nodes, is_open = self._rest(), set(self.prober.trace.open).__contains__
            # A refusal may need an open node, but a wrong value shows only without them.
            may_refuse = whole and not whole.verdict.is_wrong_result and any(map(is_open, nodes))
            if not (seen := self.prober.by_sensitivity(nodes) if may_refuse else None):
                seen = self.prober.by_sensitivity(nodes := [node for node in nodes if not is_open(node)])
            if not seen:
                return True
            alike = [each for each in self._left() if each.symptom.covers(seen.symptom.anywhere)]
            if seen.verdict.is_wrong_result:
                alike = self._weigh([each for each in self._left() if each.symptom.verdict.is_wrong_result])
            else:
                self._explain_suspects(alike)
            if not alike:
                self._isolate(*self.prober.narrowed(nodes, seen))
        self._note("still fails with these causes taken out")
        return False

    def _weigh(self, suspects: Sequence[Suspect]) -> list[Suspect]:
        """Explains and returns those of the suspects that are wrong within the model too."""
        singles, wrong = [each.nodes for each in suspects if len(each.nodes) == 1], list[Suspect]()
        # Showing the values within a run would stop its fusion, so each run is looked at by itself.
        for groups in [singles, *([each.nodes] for each in suspects if len(each.nodes) > 1)]:
            groups = [each for each in groups if self._removed.isdisjoint(each)]
            straying = list(self.prober.wrong_in_place(groups, self._rest()))
            self._explain_suspects(found := [each for each in suspects if each.nodes in straying])
            wrong += found
        return wrong

    def _explain_suspects(self, suspects: Sequence[Suspect]) -> None:
        for suspect in (each for each in suspects if self._removed.isdisjoint(each.nodes)):
            self._isolate(suspect.nodes, None)

    def _isolate(self, nodes: Sequence[Node], seen: Observation | None) -> None:
        """Hands nodes to the fuzzer's isolator if radii show their failure, and otherwise saves them as they are."""
        prober, findings = self.prober, self.prober.findings
        if failure := prober.confirmed(nodes):
            budget = UNLIMITED.within(findings.session.config.reduce_seconds)
            for culprit in culprits(Predicate(findings.runner, failure), budget) if nodes[1:] else [failure]:
                self._explain([node for node in nodes if node in culprit.example.model.graph.nodes] or nodes, culprit)
        elif not (seen := seen or prober.by_sensitivity(nodes)):
            self._removed.update(nodes)
        elif not seen.verdict.is_wrong_result and not prober.trace.nonconforming.keys().isdisjoint(nodes):
            self._note(f"refuses a node that bends the specification: {seen.judgement.detail[:300]}")
            self._removed.update(nodes)
        else:
            self._explain(nodes, seen)

    def _explain(self, nodes: Sequence[Node], failure: Observation) -> None:
        """Saves a failure's causes, and takes them out of the model."""
        prober, nodes = self.prober, [node for node in nodes if node in self.prober.wrong][:1] or nodes
        cases = prober.findings.explain(failure, nodes)
        self.cases += cases
        passes = [name for case in cases for name in case.site.passes if name not in prober.without]
        prober.without += passes
        if not passes or prober.run(failure.example).fails:
            del prober.without[len(prober.without) - len(passes) :]
            self._removed.update(self._with_twins(nodes) if len(nodes) > 1 else nodes)

    def _with_twins(self, nodes: Sequence[Node]) -> list[Node]:
        """Layers repeat, and so does a fault in a run of their nodes."""
        trace = self.prober.trace
        everything, first = trace.model.graph.nodes, trace.places[nodes[0]]
        offsets = [(trace.places[node] - first, node.op) for node in nodes]
        starts = range(len(everything) - offsets[-1][0])
        twins = (at for at in starts if all(everything[at + offset].op == op for offset, op in offsets))
        return [everything[at + offset] for at in twins for offset, _ in offsets]

    def _blame_the_whole(self, whole: Observation) -> None:
        trace = self.prober.trace
        if whole.verdict == Verdict.ERROR and (trace.not_judged or trace.nonconforming):
            self._note(f"refuses the whole model: {whole.judgement.detail[:300]}")
            self.prober.findings.excuse(whole.example)
        else:
            self.cases += self.prober.findings.explain(whole, self.prober.wrong[:1] or trace.model.graph.nodes)
