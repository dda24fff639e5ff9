"""From a failing example to its causes: each is a known case, a new finding, or a failure that would not recur."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeAlias

from ..engine.example import Example
from ..engine.functions import LOCAL_DOMAIN, inlined
from ..engine.tensor import Tensor
from .case import NEW, Case
from .finding import Finding, case_files, describe
from .judge import Judge
from .reducer import structure
from .reducer.drafts import Draft, vetted
from .reducer.generalize import generalize, plainest_choices
from .reducer.search import ISOLATING, SHRINKING, Failure, Test, candidates, reduce
from .reducer.values import plainer_tensors
from .reducer.widen import widened
from .signature import Signature
from .trial import RERUNS, Trial

Shrinker: TypeAlias = Callable[[Callable[[Example], bool], float], Example | None]
"""Shrinks the draw that gave an example, given a test and a monotonic deadline."""

DEFAULT_BUDGET = 30.0
_CAUSES_PER_EXAMPLE = 4
_HITS_ALWAYS_PROBED = 50
_PROBE_INTERVAL = 8
_EDITS_PER_PROBE = 40
_SMALL_ENOUGH = 12


@dataclass(frozen=True)
class Hit:
    case: str
    target: str


@dataclass(frozen=True)
class Flake:
    target: str
    verdict: str
    detail: str
    ops: list[str]
    files: dict[str, bytes]


Cause: TypeAlias = Hit | Finding | Flake


@dataclass
class Investigator:
    judge: Judge
    targets: Sequence[str]
    known: dict[str, list[Case]]
    """By target: the cases that still fail on it. New findings join them."""
    budget: float = DEFAULT_BUDGET
    """Seconds for reducing one finding."""
    deadline: float = float("inf")
    """The monotonic time at which all reducing stops."""
    hits: Counter[Hit] = field(default_factory=Counter)
    hurried: bool = False
    """Whether to pass over a failure whose operators and symptom already have a case that is not accepted."""

    def causes(self, name: str, failure: Failure, shrinker: Shrinker | None = None) -> Iterator[Cause]:
        """Each cause is taken out in turn and the rest is run again, because one bug may stand in front of another."""
        if name == "numpy":
            yield from self._against_engine(failure, shrinker)
            return
        current: Failure | None = failure
        for _ in range(_CAUSES_PER_EXAMPLE):
            if current is None or time.monotonic() > self.deadline:
                return
            culprit = self._isolate(name, current)
            if not self._is_baselines(name, culprit):
                if cause := self._explain(name, culprit, shrinker):
                    yield cause
                if isinstance(cause, Hit) and (other := self._behind(name, culprit, cause)):
                    yield from filter(None, [self._explain(name, other, None)])
            current = self._rest(name, current, culprit)

    def _against_engine(self, failure: Failure, shrinker: Shrinker | None) -> Iterator[Cause]:
        """The first of the agreeing oracles stands for both; `describe` settles the blame on the reduced model."""
        for oracle in self.judge.dissenters(failure.example)[:1]:
            for cause in self.causes(
                oracle, Failure(failure.example, self.judge.verdict(oracle, failure.example)), shrinker
            ):
                case = cause.case if isinstance(cause, Finding) else None
                if isinstance(cause, Hit):
                    case = next(each for each in self.known[oracle] if each.name == cause.case)
                if oracle in self.targets or (case and case.target == "numpy"):
                    yield cause

    def match(self, name: str, failure: Failure) -> Case | None:
        cases = self.known.get(name, ())
        return next((case for case in cases if case.signature.met_by(failure.symptom, failure.profile)), None)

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
        if LOCAL_DOMAIN in failure.example.model.opsets and not self.judge.target(name).keeps_functions:
            flat = vetted(Draft(inlined(failure.example.model), failure.example.steps), failure.example)
            inner = flat and self._isolate(name, Failure(flat, failure.judgement))
            if inner and len(inner.example.model.graph.nodes) <= len(failure.example.model.graph.nodes):
                return inner
        return failure

    def _is_baselines(self, name: str, culprit: Failure) -> bool:
        baseline = self.judge.target(name).baseline_name
        return baseline in self.targets and self.judge.verdict(baseline, culprit.example).verdict.is_finding

    def _rest(self, name: str, failure: Failure, culprit: Failure) -> Failure | None:
        example = failure.example
        last = culprit.example.model.graph.nodes[-1].outputs
        nodes = [node for node in example.model.graph.nodes if set(node.outputs) & set(last) - {""}]
        if not nodes or len(example.model.graph.nodes) == 1 or example.undefined:
            return None
        rest = vetted(structure.without(example, nodes), example)
        judgement = rest and Trial(self.judge, name, failure).fails(rest)
        return Failure(rest, judgement) if rest and judgement else None

    def _behind(self, name: str, culprit: Failure, hit: Hit) -> Failure | None:
        """A failure that remains in the same node once the known trigger is edited out. Tried less as hits pile up."""
        self.hits[hit] += 1
        if (self.hurried or self.hits[hit] > _HITS_ALWAYS_PROBED) and self.hits[hit] % _PROBE_INTERVAL:
            return None
        signatures = [case.signature for case in self.known[name]]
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

    def _explain(self, name: str, culprit: Failure, shrinker: Shrinker | None) -> Cause | None:
        if known := self.match(name, culprit):
            return Hit(known.name, name)
        if self.hurried and self._has_new_lookalike(name, culprit):
            return None
        trial = Trial(self.judge, name, culprit)
        if not trial.recurs():
            return self._flake(name, culprit)
        test = trial.fails_alike
        deadline = min(self.deadline, time.monotonic() + self.budget)

        def is_known(failure: Failure) -> Case | None:
            return self.match(name, failure)

        reduced = reduce(culprit, test, deadline, enough=is_known)
        if known := is_known(reduced):
            return Hit(known.name, name)
        if shrinker and _elements(reduced.example) > _SMALL_ENOUGH:
            reduced = self._redrawn(name, reduced, shrinker, test, deadline)
        plainer = plainest_choices(reduced, test, deadline, is_known)
        if known := is_known(plainer):
            return Hit(known.name, name)
        if plainer is not reduced:
            reduced = reduce(plainer, test, deadline, enough=is_known)
            if known := is_known(reduced):
                return Hit(known.name, name)
        return self._finding(name, culprit, reduced, trial, minimal=time.monotonic() < deadline)

    def _redrawn(self, name: str, reduced: Failure, shrinker: Shrinker, test: Test, deadline: float) -> Failure:
        """Hypothesis knows which sizes go together, such as heads and hidden width, where blind edits do not."""

        def fails(example: Example) -> bool:
            judgement = test(example) if reduced.profile.ops <= set(example.model.ops) else None
            return judgement is not None and not self.match(name, Failure(example, judgement))

        now = time.monotonic()
        drawn = shrinker(fails, now + (deadline - now) / 3)
        if drawn is None or (judgement := test(drawn)) is None:
            return reduced
        other = reduce(Failure(drawn, judgement), test, deadline)
        is_better = other.profile.ops == reduced.profile.ops and other.complexity < reduced.complexity
        return other if is_better and not self.match(name, other) else reduced

    def _finding(self, name: str, culprit: Failure, reduced: Failure, trial: Trial, minimal: bool) -> Cause:
        """Only what fails in a fresh process, given its full time, is a finding."""
        hanging, reduced = trial.hanging, _tidied(reduced, trial.fails_alike)
        for failure in dict.fromkeys([reduced, culprit]):
            self.judge.forget(name)
            timeout = max(self.deadline - time.monotonic(), self.judge.brief_timeout(name)) if hanging else None
            timeout = timeout and min(timeout, self.judge.timeout * self.judge.target(name).patience)
            runs = [
                self.judge.verdict(name, failure.example, timeout, again=True) for _ in range(1 if hanging else RERUNS)
            ]
            if recurred := [each for each in runs if each.verdict == failure.judgement.verdict]:
                confirmed = Failure(failure.example, recurred[-1])
                signature = self._signature(confirmed, trial)
                notes = {"flaky": len(recurred) < len(runs), "minimal": minimal and failure is reduced}
                releases = [
                    each for each in self.targets if self.judge.target(each).product == self.judge.target(name).product
                ]
                finding = describe(self.judge, name, confirmed, signature, releases, **notes)
                for each in {name, *finding.case.agreeing}:
                    self.known.setdefault(each, []).append(finding.case)
                return finding
        return self._flake(name, culprit)

    def _signature(self, failure: Failure, trial: Trial) -> Signature:
        deadline = min(self.deadline + 1, time.monotonic() + self.budget / 2)
        signature = generalize(failure, trial.fails_alike, trial.passes, deadline)
        deadline = min(self.deadline + 1, time.monotonic() + self.budget / 6)
        return widened(signature, failure, trial.fails_alike, trial.passes, deadline)

    def _has_new_lookalike(self, name: str, failure: Failure) -> bool:
        cases = (case.signature for case in self.known.get(name, ()) if case.status == NEW)
        return any(each.ops == failure.profile.ops and each.symptom.covers(failure.symptom) for each in cases)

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
