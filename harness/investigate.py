"""From a failing example to its causes: each is a known case, a new finding, or a failure that would not recur."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

from ..engine.example import Example
from ..engine.ir.functions import LOCAL_DOMAIN, inlined
from ..engine.numerics.tensor import Tensor
from ..generators.seeded import shrink
from .case import Case
from .causes import Cause, Flake, Hit, Lead, Origin
from .compare import Judgement, Verdict
from .finding import Finding, case_files, describe
from .judge import Judge
from .reducer import structure
from .reducer.drafts import Draft, vetted
from .reducer.generalize import plainest_choices
from .reducer.kin import MOST_NODES_SWAPPED, plainest_neighbours
from .reducer.search import ISOLATING, SHRINKING, Failure, Test, candidates, reduce
from .reducer.values import plainer_tensors
from .signature import Symptom
from .signing import Signer
from .traits import Profile, is_about_contents
from .trial import RERUNS, Trial

DEFAULT_BUDGET = 30.0
_CAUSES_PER_EXAMPLE = 4
_HITS_ALWAYS_PROBED = 50
_PROBE_INTERVAL = 8
_EDITS_PER_PROBE = 40
_SMALL_ENOUGH = 12
_OVERRUN = 4


@dataclass
class Investigator:
    judge: Judge
    targets: Sequence[str]
    known: dict[str, list[Case]]
    """By target: the cases that still fail on it. New findings join them."""
    budget: float = DEFAULT_BUDGET
    """Seconds for reducing one finding."""
    deadline: float = math.inf
    """The monotonic time at which all reducing stops."""
    hits: Counter[Hit] = field(default_factory=Counter)
    allowance: float = math.inf
    """Seconds that one finding deserves while others wait. Reducing may overrun it, but generalizing may not."""
    reducing: float = 0.0
    """Seconds spent so far on failures that no case explained at first sight."""

    def causes(
        self, name: str, failure: Failure, origin: Origin | None = None, *, postpone: bool = False
    ) -> Iterator[Cause]:
        """With `postpone`, whatever would take long to explain comes back as a lead."""
        if name == "numpy":
            return self._against_engine(failure, origin)
        if postpone and self.judge.is_slow(name) and len(failure.example.model.graph.nodes) > 1:
            return iter([Lead(name, failure, origin, isolated=False)])
        return self._one_by_one(name, failure, origin, postpone)

    def follow(self, lead: Lead) -> Iterator[Cause]:
        if lead.isolated:
            return iter([self._explain(lead.target, lead.failure, lead.origin)])
        failure = lead.failure
        if failure.judgement.verdict == Verdict.TIMEOUT:
            # It was not given its full time.
            failure = Failure(failure.example, self.judge.verdict(lead.target, failure.example, again=True))
        is_real = failure.judgement.verdict.is_finding
        return self._one_by_one(lead.target, failure, lead.origin, postpone=True) if is_real else iter(())

    def _one_by_one(self, name: str, failure: Failure, origin: Origin | None, postpone: bool) -> Iterator[Cause]:
        """Each cause is taken out in turn and the rest is run again, because one bug may stand in front of another."""
        current: Failure | None = failure
        for _ in range(_CAUSES_PER_EXAMPLE):
            if current is None or time.monotonic() > self.deadline:
                return
            culprit = self._isolate(name, current)
            if not self._is_baselines(name, culprit):
                cause = self._explain(name, culprit, origin, postpone)
                yield cause
                if isinstance(cause, Hit) and (other := self._behind(name, culprit, cause, seldom=postpone)):
                    yield self._explain(name, other, None, postpone)
            current = self._rest(name, current, culprit)

    def _against_engine(self, failure: Failure, origin: Origin | None) -> Iterator[Cause]:
        """The first of the agreeing oracles stands for both; `describe` settles the blame on the reduced model."""
        for oracle in self.judge.dissenters(failure.example)[:1]:
            theirs = Failure(failure.example, self.judge.verdict(oracle, failure.example))
            for cause in self.causes(oracle, theirs, origin):
                case = cause.case if isinstance(cause, Finding) else None
                if isinstance(cause, Hit):
                    case = next(each for each in self.known[oracle] if each.name == cause.case)
                if oracle in self.targets or (case and case.target == "numpy"):
                    yield cause

    def match(self, name: str, failure: Failure) -> Case | None:
        return self._case_for(name, failure.symptom, failure.profile)

    def _case_for(self, name: str, seen: Symptom, found: Profile) -> Case | None:
        return next((case for case in self.known.get(name, ()) if case.signature.met_by(seen, found)), None)

    def _isolate(self, name: str, failure: Failure) -> Failure:
        """A node that fails by itself in any way, or else the fewest nodes that explain the failure."""
        example = failure.example
        trial = Trial(self.judge, name, failure)
        if len(example.model.graph.nodes) > 1 and not example.undefined:
            for node in example.model.graph.nodes:
                single = vetted(structure.alone(example, [node], example.values), example)
                if single and (judgement := trial.fails(single)):
                    failure = Failure(single, judgement)
                    break
        deadline = min(self.deadline, time.monotonic() + self.budget)
        if len(failure.example.model.graph.nodes) > 1 or len(failure.example.steps) > 1:
            failure = reduce(failure, Trial(self.judge, name, failure).explains, deadline, ISOLATING)
        failure = self._probed(failure, trial)
        if LOCAL_DOMAIN in failure.example.model.opsets and not self.judge.target(name).keeps_functions:
            flat = vetted(Draft(inlined(failure.example.model), failure.example.steps), failure.example)
            inner = flat and self._isolate(name, Failure(flat, failure.judgement))
            if inner and len(inner.example.model.graph.nodes) <= len(failure.example.model.graph.nodes):
                return inner
        return failure

    def _probed(self, failure: Failure, trial: Trial) -> Failure:
        """A runtime that hands on a wrong shape refuses whichever node comes next, each in its own words."""
        example = failure.example
        is_short = 1 < len(example.model.graph.nodes) <= MOST_NODES_SWAPPED
        if failure.judgement.verdict == Verdict.ERROR and is_short and not example.undefined:
            for probe in filter(None, (vetted(draft, example) for draft in structure.with_probe(example))):
                *_, last = probe.model.graph.nodes
                telling = Verdict.ERROR if last.op == "Concat" else Verdict.SHAPE
                if (judgement := trial.fails(probe)) and judgement.verdict == telling:
                    lone = vetted(structure.alone(probe, [last], probe.values), probe)
                    if lone and trial.passes(lone):
                        return Failure(probe, judgement)
        return failure

    def _is_baselines(self, name: str, culprit: Failure) -> bool:
        return self.judge.target(name).baseline_name in self.targets and self._fails_untouched(name, culprit)

    def _fails_untouched(self, name: str, culprit: Failure) -> bool:
        baseline = self.judge.target(name).baseline_name
        return bool(baseline) and self.judge.verdict(baseline, culprit.example).verdict.is_finding

    def _rest(self, name: str, failure: Failure, culprit: Failure) -> Failure | None:
        example = failure.example
        last = culprit.example.model.graph.nodes[-1].outputs
        nodes = [node for node in example.model.graph.nodes if set(node.outputs) & set(last) - {""}]
        if not nodes or len(example.model.graph.nodes) == 1 or example.undefined:
            return None
        rest = vetted(structure.without(example, nodes), example)
        judgement = rest and Trial(self.judge, name, failure).fails(rest)
        return Failure(rest, judgement) if rest and judgement else None

    def _behind(self, name: str, culprit: Failure, hit: Hit, seldom: bool) -> Failure | None:
        """A failure that remains in the same node once the known trigger is edited out. Tried less as hits pile up."""
        self.hits[hit] += 1
        if (seldom or self.hits[hit] > _HITS_ALWAYS_PROBED) and self.hits[hit] % _PROBE_INTERVAL:
            return None
        signatures = [form for case in self.known[name] for form in case.signature.forms]
        if not any(each.triggered_by(culprit.profile) for each in signatures):
            return None
        # Plainer values come first: they leave the most of the model as it was.
        edits, tried = (plainer_tensors, *SHRINKING), set[int]()
        deadline = min(self.deadline, time.monotonic() + 1)
        edited = islice(
            (each for edit in edits for each in candidates(culprit, edit, tried, deadline)), _EDITS_PER_PROBE
        )
        clear = (
            example
            for example, found in edited
            if found.ops == culprit.profile.ops and not any(each.triggered_by(found) for each in signatures)
        )
        test = Trial(self.judge, name, culprit).fails
        failures = (Failure(example, judgement) for example in islice(clear, 3) if (judgement := test(example)))
        return next((each for each in failures if not self._is_baselines(name, each)), None)

    def _explain(self, name: str, culprit: Failure, origin: Origin | None, postpone: bool = False) -> Cause:
        if known := self.match(name, culprit):
            return Hit(known.name, name)
        if postpone:
            return Lead(name, culprit, origin, inherited=self._fails_untouched(name, culprit))
        start = time.monotonic()
        cause = self._reduce(name, culprit, origin, start)
        self.reducing += time.monotonic() - start
        return cause

    def _reduce(self, name: str, culprit: Failure, origin: Origin | None, start: float) -> Cause:
        trial = Trial(self.judge, name, culprit)
        if not trial.recurs():
            return self._flake(name, culprit)
        deadline = min(self.deadline, time.monotonic() + min(self.budget, _OVERRUN * self.allowance))

        def test(example: Example) -> Judgement | None:
            judgement = trial.fails_alike(example)
            return None if judgement and self._has_strayed(name, culprit, Failure(example, judgement)) else judgement

        def is_known(failure: Failure) -> Case | None:
            return self.match(name, failure)

        reduced = reduce(culprit, test, deadline, enough=is_known)
        if known := is_known(reduced):
            return Hit(known.name, name)
        if origin and _elements(reduced.example) > _SMALL_ENOUGH:
            reduced = self._redrawn(name, reduced, origin, test, min(deadline, start + self.allowance))
        plainer = plainest_choices(plainest_neighbours(reduced, test, deadline), test, deadline, is_known)
        if known := is_known(plainer):
            return Hit(known.name, name)
        if plainer is not reduced:
            reduced = reduce(plainer, test, deadline, enough=is_known)
            if known := is_known(reduced):
                return Hit(known.name, name)
        return self._finding(name, culprit, reduced, trial, time.monotonic() < deadline, start + self.allowance)

    def _has_strayed(self, name: str, culprit: Failure, edited: Failure) -> bool:
        """Whether an edit ran into a known bug by bringing in values, such as zeros, that the culprit never had."""
        found, own = edited.profile, tuple(f"{op}: " for op in culprit.profile.ops)
        gained = {each for each in found.traits - culprit.profile.traits if each.startswith(own)}
        without = replace(found, traits=found.traits - set(filter(is_about_contents, gained)))
        return without != found and bool(self.match(name, edited)) and not self._case_for(name, edited.symptom, without)

    def _redrawn(self, name: str, reduced: Failure, origin: Origin, test: Test, deadline: float) -> Failure:
        """Hypothesis knows which sizes go together, such as heads and hidden width, where blind edits do not."""

        def fails(example: Example) -> bool:
            judgement = test(example) if reduced.profile.ops <= set(example.model.ops) else None
            return judgement is not None and not self.match(name, Failure(example, judgement))

        now = time.monotonic()
        drawn = shrink(*origin, fails, now + (deadline - now) / 3)
        if drawn is None or (judgement := test(drawn)) is None:
            return reduced
        other = reduce(Failure(drawn, judgement), test, deadline)
        is_better = other.profile.ops == reduced.profile.ops and other.complexity < reduced.complexity
        return other if is_better and not self.match(name, other) else reduced

    def _finding(self, name: str, culprit: Failure, reduced: Failure, trial: Trial, minimal: bool, due: float) -> Cause:
        """Only what fails in a fresh process, given its full time, is a finding."""
        hanging, reduced = trial.hanging, _tidied(reduced, trial.fails_alike)
        for failure in dict.fromkeys([reduced, culprit]):
            self.judge.forget(name)
            timeout = max(self.deadline - time.monotonic(), self.judge.brief_timeout(name)) if hanging else None
            timeout = timeout and min(timeout, self.judge.timeout * self.judge.target(name).patience)
            count = 1 if hanging or (time.monotonic() > due and trial.is_steady) else RERUNS
            runs = [self.judge.verdict(name, failure.example, timeout, again=True) for _ in range(count)]
            if recurred := [each for each in runs if each.verdict == failure.judgement.verdict]:
                confirmed = Failure(failure.example, recurred[-1])
                signature = self._signer(name, due).sign(confirmed, trial)
                notes = {"flaky": len(recurred) < len(runs), "minimal": minimal and failure is reduced}
                releases = [
                    each for each in self.targets if self.judge.target(each).product == self.judge.target(name).product
                ]
                finding = describe(self.judge, name, confirmed, signature, releases, **notes)
                for each in {name, *finding.case.agreeing}:
                    self.known.setdefault(each, []).append(finding.case)
                return finding
        return self._flake(name, culprit)

    def _signer(self, name: str, due: float) -> Signer:
        # Each form that is found now saves a finding later, so looking for them is worth time of its own.
        deadline = min(self.deadline + 1, time.monotonic() + min(self.budget, self.allowance))
        return Signer(self.judge, name, self.budget, min(due, deadline), deadline, partial(self.match, name))

    def _flake(self, name: str, failure: Failure) -> Flake:
        files = case_files(failure.example, self.judge.target(name), self.judge.timeout)
        return Flake(name, failure.symptom.verdict, failure.judgement.detail[:500], failure.example.model.ops, files)

    def node_by_node(self, name: str, example: Example) -> Failure | None:
        """A node that the sharper judging suspects, and that then fails as a model of its own."""
        for node, step, scope in self.judge.suspects(name, example):
            single = vetted(structure.alone(example, [node], [scope], slice(step, step + 1)), example)
            if single and (judgement := self.judge.verdict(name, single)).verdict.is_finding:
                return Failure(single, judgement)
        return None


def _tidied(failure: Failure, test: Test) -> Failure:
    """With plain names, where the failure does not mind."""
    if any(node.subgraphs for node in failure.example.model.graph.nodes):
        return failure
    example = vetted(structure.renamed(failure.example), failure.example)
    judgement = example and test(example)
    return Failure(example, judgement) if example and judgement else failure


def _elements(example: Example) -> int:
    graph = example.model.graph
    values = (example.values[0][name] for name in (*graph.inputs, *graph.initializers))
    return sum(value.size for value in values if isinstance(value, Tensor))
