"""Finds out how far a reduced failure reaches, by trying it in other sizes, dtypes, opsets and outputs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from ...engine.example import Example
from ...engine.ir.dtypes import FLOAT64, STRING
from ..baseline.case import Case, Stage
from ..baseline.feature import Feature, Features, Kind, of_kind
from ..baseline.features import features_of
from ..baseline.signature import Signature, trigger_of
from ..budget import UNLIMITED, Budget
from ..judging.observation import Observation
from ..judging.verdicts import Verdict
from ..reducing.canonical import other_choices
from ..reducing.passes import growth
from ..reducing.passes.candidates import Candidate, leaves
from ..reducing.passes.retyping import dtypes_in
from ..reducing.passes.sizes import shortened_by_one
from ..reducing.passes.structure import mirrored, other_outputs
from ..reducing.passes.subgraphs import guarded_loops
from ..reducing.passes.values import nearby, negative
from ..reducing.predicate import Predicate
from ..reducing.search import distinct, valid
from .hint import behaves_as_if

_MOST_MIRRORED = 3
_WAYS_TO_GROW = 6
_LEAST_THRESHOLD = 8


def generalized(predicate: Predicate, case: Case, budget: Budget) -> Case:
    if not predicate.recurs():
        return replace(case, stage=Stage.GENERALIZED)
    signature = (generalization := Generalization(predicate, budget)).signature()
    hint = behaves_as_if(predicate, generalization.failing, budget)
    return replace(case, signature=signature, hint=hint, stage=Stage.GENERALIZED)


class Generalization:
    def __init__(self, predicate: Predicate, budget: Budget) -> None:
        self._predicate, self._budget = predicate, budget
        self._example, self._own = predicate.original.example, features_of(predicate.original.example)
        self._triggers, self._outputs = [trigger_of(predicate.original)], set(predicate.original.symptom.outputs)
        self._spared, self._passed = set[Feature](), set[Feature]()
        self._passed_with: list[Features] = []
        self.failing = [self._example]
        """The examples that fail as the original does."""

    def signature(self) -> Signature:
        self._try_sizes()
        self._try_choices()
        self._try_roles()
        choices = frozenset().union(*(features_of(each).choices for each in self.failing))
        has_hazard = of_kind(self._own.trigger, Kind.HAZARD)
        ends = [each for each in dict.fromkeys(self._passed_with) if not (has_hazard or self._has_failed_with(each))]
        return Signature.of(
            self._predicate.original,
            outputs=frozenset(self._outputs),
            triggers=tuple(self._triggers),
            unless=tuple(each for each in ends if not any(_is_weaker(other, each) for other in ends)),
            choices=choices,
            spared=frozenset(self._spared - choices),
            passed=frozenset(self._passed - choices),
        )

    def _valid(self, candidates: Iterable[Candidate]) -> Iterator[Example]:
        return valid(candidates, self._example, self._budget)

    def _note(self, failure: Observation) -> None:
        found = features_of(failure.example)
        self.failing.append(failure.example)
        self._outputs.update(failure.symptom.outputs)
        if not any(map(found.has, self._triggers)):
            self._triggers.append(trigger_of(failure))

    def _has_failed_with(self, features: Features) -> bool:
        return any(features_of(each).has(features) for each in self.failing)

    def _try_sizes(self) -> None:
        """Tries larger models. The case ends where one does not fail, since another bug may begin there."""
        ways = [guarded_loops(self._example)]
        if not self._is_by_chance():
            ways += [negative(self._example), *growth.larger(self._example)]
        grown = [each for way in ways for each in self._grown(way)]
        # Most failures last, and where the largest models fail, the smaller ones need no run.
        for example in sorted(grown, key=lambda each: -each.largest):
            gain = self._own.lacks(features_of(example).features)
            if self._budget.is_spent or self._has_failed_with(gain):
                continue
            if self._predicate.fails_however_mildly(example):
                self.failing.append(example)
            elif self._predicate.observe(example).verdict != Verdict.INCONCLUSIVE:
                self._passed_with.append(gain)
        lengths = of_kind(self._own.trigger, Kind.LENGTH)
        for example in self._valid(growth.folded(self._example)):
            # The elements are as many, but no axis is as long.
            if not features_of(example).has(lengths) and self._predicate.fails_alike(example):
                counts = {each for each in self._own.features if each.name == "elements"}
                self._triggers.append(self._triggers[0] - lengths | counts)
                self.failing.append(example)

    def _grown(self, candidates: Iterable[Candidate]) -> Iterable[Example]:
        grown = (each for each in self._valid(distinct(candidates)) if features_of(each).has(self._own.trigger))
        return islice(grown, 1 if self._predicate.is_hang else _WAYS_TO_GROW)

    def _is_by_chance(self) -> bool:
        """Whether other values with the same features pass. Then a larger tensor that passes says nothing of size."""
        others = self._valid(nearby(self._example)) if self._predicate.original.verdict == Verdict.VALUE else ()
        return any(self._predicate.passes(each) for each in others if features_of(each).coarse == self._own.coarse)

    def _try_choices(self) -> None:
        for example in other_choices(self._example, self._budget):
            changed = features_of(example).choices - self._own.choices
            if failure := self._predicate.fails_however_mildly(example):
                self._note(failure)
            # A pass says nothing about a dtype if the values did not survive it, or if it ended a mix of dtypes.
            elif (
                len(changed) <= len(self._own.ops)
                and _has_same_numbers(self._example, example)
                and len(dtypes_in(example)) >= len(dtypes_in(self._example))
            ):
                verdict = self._predicate.observe(example).verdict
                self._spared.update(changed if verdict != Verdict.INCONCLUSIVE else ())
                self._passed.update(changed if verdict == Verdict.PASS else ())

    def _try_roles(self) -> None:
        # The list grows as it is read, since two nodes may both have their operands the other way round.
        mirrors, spellings = [self._example], {self._own.coarse}
        for origin in islice(mirrors, _MOST_MIRRORED):
            for example in self._valid(mirrored(origin)):
                if features_of(example).coarse not in spellings and (failure := self._predicate.fails_alike(example)):
                    self._note(failure)
                    mirrors.append(example)
                    spellings.add(features_of(example).coarse)
        for example in self._valid(other_outputs(self._example)):
            if failure := self._predicate.fails_in_any_output(example):
                self._note(failure)


def _is_weaker(one: Features, other: Features) -> bool:
    """Whether every example that has the other set of features has this one too."""
    return one != other and all(any(own[:4] == each[:4] and own <= each for each in other) for own in one)


def threshold(predicate: Predicate) -> int:
    """Returns the length from which the original fails, if it has a long axis and passes with one element less."""
    example = predicate.original.example
    longest = max((dim for array in leaves(example).values() for dim in array.shape), default=0)
    shorter = valid(shortened_by_one(example, longest), example, UNLIMITED) if longest >= _LEAST_THRESHOLD else ()
    return longest if any(map(predicate.passes, islice(shorter, 1))) else 0


def _has_same_numbers(original: Example, other: Example) -> bool:
    theirs = leaves(other)
    pairs = ((array, theirs[name]) for name, array in leaves(original).items() if name in theirs)
    return all(
        not of_kind(features_of(original).trigger, Kind.CONTENT)
        if STRING in (a.dtype, b.dtype)
        else np.allclose(a.astype(FLOAT64), b.astype(FLOAT64), 0.01, 0, equal_nan=True)
        for a, b in pairs
        if a.dtype != b.dtype
    )
