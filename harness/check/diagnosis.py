"""Finds out why a user's model fails on one target, and confirms that the causes account for all of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from ...engine.ir.graph import Node
from ..baseline.case import Case, Status
from ..judging.observation import Observation
from ..judging.symptom import Symptom
from ..judging.verdicts import Verdict
from ..reporting.events import Noted
from ..text import count
from .findings import Findings, place_of
from .probing import Prober

_MOST_ROUNDS = 8
_RADII_STAY_TIGHT = 24
"""Over so many nodes. A pass by the radii of more says little."""


@dataclass(frozen=True)
class Suspect:
    """Some nodes that fail as a model of their own."""

    nodes: Sequence[Node]
    symptom: Symptom


@dataclass
class Diagnosis:
    findings: Findings
    prober: Prober
    cases: dict[str, Case] = field(default_factory=dict)
    _removed: set[Node] = field(default_factory=set)

    def _note(self, text: str) -> None:
        self.findings.session.emit(Noted(f"{self.prober.name} {text}"))

    def run(self, whole: Observation, suspects: Sequence[Suspect]) -> bool:
        """Says whether a wrong output turned out to be rounding."""
        trace, has_failed = self.prober.trace, whole.judgement.verdict.is_finding
        self._removed.update(trace.not_judged)
        waiting = self._settle(suspects, whole)
        for round_ in range(_MOST_ROUNDS):
            nodes = [node for node in trace.judged if node not in self._removed]
            is_untouched = not (self._removed or self.prober.without)
            seen = self.prober.by_sensitivity(nodes) if has_failed or not is_untouched else None
            if not seen:
                break
            if alike := [each for each in waiting if each.symptom.covers(seen.symptom.anywhere)]:
                waiting = [each for each in waiting if each not in alike]
                for suspect in alike:
                    self._explain_suspect(suspect)
            elif round_ < _MOST_ROUNDS - 1:
                self._explain_run(*self.prober.narrowed(nodes, seen))
            else:
                return self._give_up(seen)
        for suspect in {each.nodes[0].op: each for each in waiting}.values():
            self._note_isolated(suspect)
        return self._conclude(whole)

    def _settle(self, suspects: Sequence[Suspect], whole: Observation) -> list[Suspect]:
        """Explains those that surely bear on the model. Returns the refusals and crashes that may not."""
        trace, has_run = self.prober.trace, not whole.answer.failure
        waiting = []
        ordered = sorted(
            suspects, key=lambda each: (len(each.nodes), str([n.op for n in each.nodes]), str(each.symptom))
        )
        for _, group in groupby(ordered, lambda each: ([node.op for node in each.nodes], each.symptom)):
            alike = [each for each in group if self._removed.isdisjoint(each.nodes)]
            if not alike:
                continue
            if not alike[0].symptom.verdict.is_wrong_result and whole.judgement.verdict != Verdict.UNSUPPORTED:
                waiting += alike
            elif has_run and not self.prober.strays_in_place(
                alike[0].nodes, [n for n in trace.judged if n not in trace.not_judged]
            ):
                self._note_isolated(alike[0])
            else:
                for suspect in alike:
                    if self._removed.isdisjoint(suspect.nodes):
                        self._explain_suspect(suspect)
        return waiting

    def _note_isolated(self, suspect: Suspect) -> None:
        self._note(
            f"gives {suspect.symptom.verdict} {place_of(suspect.nodes)} only in isolation, and not in this model"
        )

    def _explain_suspect(self, suspect: Suspect) -> None:
        failure = self.prober.confirmed(suspect.nodes)[0] or self.prober.by_sensitivity(suspect.nodes)
        if failure:
            self._explain(suspect.nodes, failure)

    def _explain_run(self, nodes: Sequence[Node], seen: Observation) -> None:
        """Of nodes that fail by the model's sensitivity."""
        failure, by_radii = self.prober.confirmed(nodes)
        is_tight = by_radii and by_radii.judgement.verdict == Verdict.PASS and len(nodes) <= _RADII_STAY_TIGHT
        if failure:
            self._explain(nodes, failure)
        elif not seen.judgement.verdict.is_wrong_result and not self.prober.trace.nonconforming.keys().isdisjoint(
            nodes
        ):
            self._note(f"refuses a node that bends the specification: {seen.judgement.detail[:300]}")
        elif not seen.judgement.verdict.is_wrong_result or not (is_tight or self.prober.is_rounding(nodes, seen)):
            self._explain(nodes, seen)
        self._removed.update(nodes if not failure else ())

    def _explain(self, nodes: Sequence[Node], failure: Observation) -> None:
        """Saves a failure's causes, and takes them out of the model."""
        cases = self.findings.explain(failure, nodes, self._is_new)
        self.cases |= {case.name: case for case in cases}
        passes = [name for case in cases for name in case.site.passes if name not in self.prober.without]
        self.prober.without += passes
        if not passes or self.prober.judged(failure.example).judgement.verdict.is_finding:
            del self.prober.without[len(self.prober.without) - len(passes) :]
            self._removed.update(self._with_twins(nodes) if len(nodes) > 1 else nodes)

    def _is_new(self, case: Case) -> bool:
        return case.name not in self.cases

    def _with_twins(self, nodes: Sequence[Node]) -> list[Node]:
        """Layers repeat, and so does a fault in a run of their nodes."""
        trace = self.prober.trace
        everything, first = trace.model.graph.nodes, trace.places[nodes[0]]
        offsets = [(trace.places[node] - first, node.op) for node in nodes]
        starts = range(len(everything) - offsets[-1][0])
        twins = (at for at in starts if all(everything[at + offset].op == op for offset, op in offsets))
        return [everything[at + offset] for at in twins for offset, _ in offsets]

    def _give_up(self, seen: Observation) -> bool:
        self._note("still fails with these causes taken out")
        if all(case.status == Status.ACCEPTED for case in self.cases.values()):
            self._explain(seen.example.model.graph.nodes, seen)
        return False

    def _conclude(self, whole: Observation) -> bool:
        trace, failed = self.prober.trace, whole.judgement
        if not failed.verdict.is_finding:
            return False
        taken = len(self._removed) - len(trace.not_judged)
        is_alike = any(case.verdict == failed.verdict for case in self.cases.values())
        if self.cases and not is_alike and failed.verdict.is_fatal:
            # Taking out a node that is merely wrong may stop a crash by chance.
            self._explain(trace.model.graph.nodes, whole)
        elif self.cases:
            cures = [f"without {', '.join(self.prober.without)}"] if self.prober.without else []
            cures += [f"with {count(taken, 'node')} taken out"] if taken else []
            cures = cures or ["without the nodes that are not judged"]
            self._note(f"gets the model right {' and '.join(cures)}, so that is the whole cause")
        elif failed.verdict == Verdict.ERROR and (trace.not_judged or trace.nonconforming):
            self._note(f"refuses the whole model: {failed.detail[:300]}")
        elif not taken:
            # Only the model as its author wrote it fails.
            self._explain(trace.model.graph.nodes, whole)
        return not self.cases and bool(taken) and failed.verdict.is_wrong_result
