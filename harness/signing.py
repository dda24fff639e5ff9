"""Works out the signature of a reduced failure: how far it reaches, and in which other forms its cause shows."""

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import filterfalse, islice

from ..engine.example import Example
from ..engine.ir.graph import Node
from .compare import Judgement, Verdict
from .hazards import is_hazard
from .judge import Judge
from .reducer.generalize import generalize
from .reducer.kin import MOST_NODES_SWAPPED, relatives, swapped
from .reducer.search import SHRINKING, Failure, candidates, reduce
from .reducer.widen import samples_of, widened
from .signature import Signature, Symptom
from .traits import is_about_contents, is_form, is_size
from .trial import Trial

_MISSES_IN_A_ROW = 5
_WIDESPREAD = 3
_CONTROLS = 2
_SHARED_WORDS = 0.6
_REWORDINGS = 8


@dataclass
class Signer:
    judge: Judge
    name: str
    """The target's."""
    budget: float
    due: float
    """The monotonic time after which signatures stay as narrow as they are."""
    deadline: float
    """And that after which no other form is looked for."""
    is_known: Callable[[Failure], object]

    def sign(self, failure: Failure, trial: Trial) -> Signature:
        signature = self._own(failure, trial)
        if trial.hanging or failure.example.undefined:
            return signature
        for other in self._in_relatives(failure, trial, signature):
            signature = self._including(signature, self._reduced(other))
        for other in islice(self._reworded(failure, trial, signature), _REWORDINGS):
            if not signature.met_by(other.symptom, other.profile):
                other = self._reduced(other)
                if _essence(other) == _essence(failure):
                    signature = self._including(signature, other)
        return signature

    def _until(self, share: float) -> float:
        return min(self.due, time.monotonic() + self.budget * share)

    def _own(self, failure: Failure, trial: Trial) -> Signature:
        signature = generalize(failure, trial.fails_alike, trial.passes, self._until(1 / 2))

        def fails_unexplained(example: Example) -> Judgement | None:
            """Another case's failure says nothing about this one's reach."""
            judgement = trial.fails_alike(example)
            return None if judgement and self.is_known(Failure(example, judgement)) else judgement

        signature = widened(signature, failure, fails_unexplained, trial.passes, self._until(1 / 6))
        hazards = frozenset(filter(is_hazard, signature.triggers[0]))
        if hazards and len(signature.ops) > 1:
            # A pattern only leads to the kernel that has the hazard.
            return replace(signature, triggers=(hazards,), unless=())
        if hazards or _is_narrowing(signature):
            # Any values will do that reach the hazard, or that float32 cannot hold.
            signature = _without(replace(signature, unless=()), lambda each: is_about_contents(each) or is_size(each))
        if len(signature.ops) > 1 and (trial.needs_optimizer or signature.symptom.is_distinct):
            return _as_rewrite(signature, failure)
        # What one node hands the next follows from the model, so no edit could have shown it to be needless.
        return _without(signature, partial(_is_handed_on, failure)) if signature.symptom.message else signature

    def _trial(self, failure: Failure) -> Trial:
        trial = Trial(self.judge, self.name, failure)
        trial.ask_baseline()
        return trial

    def _reduced(self, failure: Failure) -> Failure:
        return reduce(failure, self._trial(failure).fails_alike, self._until(1 / 6))

    def _including(self, signature: Signature, other: Failure) -> Signature:
        if self.is_known(other) or signature.met_by(other.symptom, other.profile):
            return signature
        return replace(signature, also=(*signature.also, self._own(other, self._trial(other))))

    def _in_relatives(self, failure: Failure, trial: Trial, signature: Signature) -> Iterator[Failure]:
        """The same model with a related operator, where that fails as this does and for the same reason."""
        nodes = failure.example.model.graph.nodes
        is_telling = not all(map(is_about_contents, signature.triggers[0]))
        for node in nodes if len(nodes) <= MOST_NODES_SWAPPED else ():
            for ops, is_close in relatives(node.op):
                if len(nodes) > 1 and not is_close:
                    continue
                found = dict(self._failing_alike(failure, trial, node, ops, is_close))
                # Two operators that have little in common may both be wrong on negative numbers. Hardly four.
                is_widespread = len(found) >= _WIDESPREAD
                for op, other in found.items():
                    is_evident = failure.symptom.message or (is_widespread and _is_narrowing(signature))
                    is_likely = is_close or is_telling or is_widespread
                    if is_evident or (is_likely and self._needs_trigger(failure, trial, node, op)):
                        yield other

    def _failing_alike(
        self, failure: Failure, trial: Trial, node: Node, ops: list[str], is_close: bool
    ) -> Iterator[tuple[str, Failure]]:
        misses = 0
        for op in ops:
            if time.monotonic() > self.deadline or (misses >= _MISSES_IN_A_ROW and not is_close):
                return
            if example := swapped(failure.example, node, op):
                judgement = trial.fails(example)
                other = judgement and Failure(example, judgement)
                misses += 1
                share = _SHARED_WORDS if is_close else 1.0
                if other and _is_like(failure.symptom, other.symptom, share) and trial.is_own(example):
                    misses = 0
                    yield op, other

    def _needs_trigger(self, failure: Failure, trial: Trial, node: Node, op: str) -> bool:
        """An operator that fails without the trigger too has a bug of its own."""
        controls = (swapped(each, twin, op) for each, twin in self._cured(failure, trial, node))
        verdicts = [trial.fails(each) for each in islice(filter(None, controls), _CONTROLS)]
        return bool(verdicts) and not any(verdicts)

    def _cured(self, failure: Failure, trial: Trial, node: Node) -> Iterator[tuple[Example, Node]]:
        """Neighbours of the failure that pass, each with its counterpart of the node."""
        tried = set[int]()
        for edit in SHRINKING:
            for example, found in islice(candidates(failure, edit, tried, self.deadline), 2):
                if found.ops == failure.profile.ops and trial.passes(example):
                    yield example, next(each for each in example.model.graph.nodes if each.op == node.op)

    def _reworded(self, failure: Failure, trial: Trial, signature: Signature) -> Iterator[Failure]:
        """Inputs that have the trigger, and that the target refuses in other words."""
        seen = {failure.symptom}
        is_refusal = failure.judgement.verdict == Verdict.ERROR and _essence(failure)
        reach = replace(signature, unless=())
        for example in samples_of(failure, reach, self._until(1 / 6)) if is_refusal else ():
            if time.monotonic() < self.due and (judgement := trial.fails(example)) and trial.is_own(example):
                other = Failure(example, judgement)
                if judgement.verdict == Verdict.ERROR and other.symptom not in seen:
                    seen.add(other.symptom)
                    yield other


def _is_like(one: Symptom, other: Symptom, share: float) -> bool:
    """Two errors need only a share of their words in common, as each may name its operator's class or function."""
    ours, theirs = set(one.message.split()), set(other.message.split())
    reads_alike = len(ours & theirs) >= share * len(ours | theirs)
    return (one.verdict, one.slight) == (other.verdict, other.slight) and reads_alike


def _is_narrowing(signature: Signature) -> bool:
    """Whether float64 alone is slightly off, as it is where a step is taken in float32."""
    dtypes = [chosen for slot, chosen in signature.choices.items() if not slot.endswith(" version")]
    return signature.symptom.slight and bool(dtypes) and all(chosen == {"float64"} for chosen in dtypes)


def _essence(failure: Failure) -> frozenset[str]:
    """What it needs besides sizes. Symbolic dims only move a refusal from loading to running."""
    return frozenset(trait for trait in failure.profile.traits if not is_form(trait) and trait != "symbolic dims")


def _as_rewrite(signature: Signature, failure: Failure) -> Signature:
    """A rewrite of several nodes does not turn on what they hand each other, nor on sizes that just make it show."""
    if signature.symptom.message:
        return replace(signature, triggers=(frozenset(),), unless=())

    def only_shows_it(trait: str) -> bool:
        is_slight_size = trait.endswith((" rank 2+", ": an axis of 2+")) or " unlike " in trait
        return is_slight_size or _is_handed_on(failure, trait)

    return _without(signature, only_shows_it)


def _is_handed_on(failure: Failure, trait: str) -> bool:
    links = (re.fullmatch(r"(.* )from [A-Za-z].*", each) for each in failure.profile.traits)
    return is_about_contents(trait) and trait.startswith(tuple(link[1] for link in links if link))


def _without(signature: Signature, is_needless: Callable[[str], bool]) -> Signature:
    kept = (frozenset(filterfalse(is_needless, trigger)) for trigger in signature.triggers)
    return replace(signature, triggers=tuple(dict.fromkeys(kept)))
