"""Works out the signature of a reduced failure: how far it reaches, and in which other forms its cause shows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import filterfalse, islice

from ...engine.example import Example
from ...engine.ir.graph import Node
from ..baseline.failure import Failure
from ..baseline.known import Known
from ..baseline.signature import Signature
from ..baseline.traits import SYMBOLIC, Kind, Trait, Traits, of_kind
from ..budget import UNLIMITED, Budget
from ..judging.judge import Judge
from ..judging.symptom import Symptom
from ..judging.verdicts import Verdict
from ..reducing.edits.kin import MOST_NODES_SWAPPED, relatives, swapped
from ..reducing.search import SHRINKING, candidates, reduce
from ..reducing.smallest import is_reducible
from ..reducing.trial import Trial
from .reach import Reach
from .widening import samples_of, widened

_MISSES_IN_A_ROW = 5
_WIDESPREAD = 3
_CONTROLS = 2
_SHARED_WORDS = 0.6
_REWORDINGS = 8
_LONG = 128


@dataclass
class Signer:
    judge: Judge
    known: Known
    seconds: float
    """For the case's own reach, and as much again for its other forms."""
    _budget: Budget = UNLIMITED

    def sign(self, failure: Failure, is_minimal: bool) -> tuple[Signature, bool]:
        """The signature, and whether the case is whole: reduced to the end, and with its reach found out."""
        if not is_reducible(failure.example):
            return Signature.of(failure.symptom, failure.profile), False
        trial, self._budget = self._trial(failure), UNLIMITED.within(self.seconds)
        signature = Reach(trial, self._budget).signature()
        if self._budget.is_spent or not is_minimal:
            return signature, False
        self._budget = UNLIMITED.within(self.seconds)
        signature = self._widened(signature, trial)
        if trial.hanging or failure.example.undefined:
            return signature, True
        for other in self._in_relatives(trial, signature):
            other = self._reduced(other)
            # Two operators that fail from different lengths on have a kernel each.
            if _long_lengths(other) == _long_lengths(failure):
                signature = self._including(signature, other)
        for other in islice(self._reworded(trial, signature), _REWORDINGS):
            if not signature.form_for(other.symptom, other.profile):
                other = self._reduced(other)
                if _essence(other) == _essence(failure):
                    signature = self._including(signature, other)
        return signature, True

    def _trial(self, failure: Failure) -> Trial:
        trial = Trial(self.judge, failure, is_narrow=True)
        trial.recurs()
        return trial

    def _step(self) -> Budget:
        return self._budget.within(self.seconds / 6)

    def _widened(self, signature: Signature, trial: Trial) -> Signature:
        failure = trial.original

        def fails_unexplained(example: Example) -> Failure | None:
            """Another case's failure says nothing about this one's reach."""
            other = trial.fails_alike(example)
            return None if other and self.known.case_for(other) else other

        signature = widened(signature, trial, fails_unexplained, self._step())
        hazards = of_kind(signature.triggers[0], Kind.HAZARD)
        if hazards and len(signature.ops) > 1:
            # A pattern only leads to the kernel that has the hazard.
            return replace(signature, triggers=(hazards,), unless=())
        if hazards or signature.is_narrowing:
            # Any values will do that reach the hazard, or that float32 cannot hold.
            signature = _without(replace(signature, unless=()), lambda each: each.kind in Kind.CONTENT | Kind.SIZE)
        if len(signature.ops) > 1 and (trial.needs_optimizer or signature.is_distinct):
            return _as_rewrite(signature, failure)
        # What one node hands the next follows from the model, so no edit could have shown it to be needless.
        return _without(signature, partial(_is_handed_on, failure)) if signature.message else signature

    def _reduced(self, failure: Failure) -> Failure:
        return reduce(failure, self._trial(failure).fails_alike, self._step())

    def _including(self, signature: Signature, other: Failure) -> Signature:
        if self.known.case_for(other) or signature.form_for(other.symptom, other.profile):
            return signature
        trial = self._trial(other)
        form = Reach(trial, self._budget).signature()
        return (
            signature
            if self._budget.is_spent
            else replace(signature, also=(*signature.also, self._widened(form, trial)))
        )

    def _in_relatives(self, trial: Trial, signature: Signature) -> Iterator[Failure]:
        """The same model with a related operator, where that fails as this does and for the same reason."""
        nodes = trial.original.example.model.graph.nodes
        is_telling = bool(of_kind(signature.triggers[0], ~Kind.CONTENT))
        for node in nodes if len(nodes) <= MOST_NODES_SWAPPED else ():
            for ops, is_close in relatives(node.op):
                if len(nodes) > 1 and not is_close:
                    continue
                found = dict(self._failing_alike(trial, node, ops, is_close))
                # Two operators that have little in common may both be wrong on negative numbers. Hardly four.
                is_widespread = len(found) >= _WIDESPREAD
                for op, other in found.items():
                    is_evident = signature.message or (is_widespread and signature.is_narrowing)
                    is_likely = is_close or is_telling or is_widespread
                    if is_evident or (is_likely and self._needs_trigger(trial, node, op)):
                        yield other

    def _failing_alike(self, trial: Trial, node: Node, ops: list[str], is_close: bool) -> Iterator[tuple[str, Failure]]:
        misses, share = 0, _SHARED_WORDS if is_close else 1.0
        for op in ops:
            if self._budget.is_spent or (misses >= _MISSES_IN_A_ROW and not is_close):
                return
            if example := swapped(trial.original.example, node, op):
                misses += 1
                other = trial.fails(example)
                if other and _is_like(trial.original.symptom, other.symptom, share) and trial.is_own(other):
                    misses = 0
                    yield op, other

    def _needs_trigger(self, trial: Trial, node: Node, op: str) -> bool:
        """An operator that fails without the trigger too has a bug of its own."""
        controls = (swapped(each, twin, op) for each, twin in self._cured(trial, node))
        verdicts = [trial.fails(each) for each in islice(filter(None, controls), _CONTROLS)]
        return bool(verdicts) and not any(verdicts)

    def _cured(self, trial: Trial, node: Node) -> Iterator[tuple[Example, Node]]:
        """Neighbours of the failure that pass, each with its counterpart of the node."""
        tried = set[int]()
        for edit in SHRINKING:
            for example, found in islice(candidates(trial.original, edit, tried, self._budget), 2):
                if found.ops == trial.original.profile.ops and trial.passes(example):
                    yield example, next(each for each in example.model.graph.nodes if each.op == node.op)

    def _reworded(self, trial: Trial, signature: Signature) -> Iterator[Failure]:
        """Inputs that have the trigger, and that the target refuses in other words."""
        failure, seen = trial.original, {trial.original.symptom}
        is_refusal = signature.verdict == Verdict.ERROR and _essence(failure)
        samples = samples_of(failure, replace(signature, unless=()), self._step()) if is_refusal else ()
        for example in islice(samples, _REWORDINGS if self.judge.packs_for(failure.target) else None):
            other = None if self._budget.is_spent else trial.in_full.fails(example)
            if other and other.judgement.verdict == Verdict.ERROR and other.symptom not in seen and trial.is_own(other):
                seen.add(other.symptom)
                yield other


def _is_like(one: Symptom, other: Symptom, share: float) -> bool:
    """Two errors need only a share of their words in common, as each may name its operator's class or function."""
    ours, theirs = set(one.message.split()), set(other.message.split())
    reads_alike = len(ours & theirs) >= share * len(ours | theirs)
    return replace(one, message="") == replace(other, message="") and reads_alike


def _long_lengths(failure: Failure) -> set[int]:
    return {each.rung for each in of_kind(failure.profile.traits, Kind.LENGTH) if each.rung >= _LONG}


def _essence(failure: Failure) -> Traits:
    """What it needs besides sizes. Symbolic dims only move a refusal from loading to running."""
    return of_kind(failure.profile.traits, ~Kind.FORM) - {SYMBOLIC}


def _as_rewrite(signature: Signature, failure: Failure) -> Signature:
    """A rewrite of several nodes does not turn on what they hand each other, nor on sizes that just make it show."""
    if signature.message:
        return replace(signature, triggers=(frozenset(),), unless=())

    def only_shows_it(trait: Trait) -> bool:
        is_slight_size = (trait.kind in Kind.RANK | Kind.LENGTH and trait.rung == 2) or trait.kind == Kind.UNLIKE
        return is_slight_size or _is_handed_on(failure, trait)

    return _without(signature, only_shows_it)


def _is_handed_on(failure: Failure, trait: Trait) -> bool:
    links = of_kind(failure.profile.traits, Kind.LINK)
    return trait.kind == Kind.CONTENT and any((link.op, link.operand) == (trait.op, trait.operand) for link in links)


def _without(signature: Signature, is_needless: Callable[[Trait], bool]) -> Signature:
    kept = (frozenset(filterfalse(is_needless, trigger)) for trigger in signature.triggers)
    return replace(signature, triggers=tuple(dict.fromkeys(kept)))
