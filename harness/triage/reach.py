"""Finds out how far a reduced failure reaches, by trying its neighbours: other sizes, dtypes, opsets and outputs."""

from collections.abc import Iterable, Mapping
from itertools import chain, islice

import numpy as np

from ...engine.example import Example
from ...engine.ir.dtypes import FLOAT64, STRING
from ..baseline.failure import Failure
from ..baseline.signature import Signature, by_slot
from ..baseline.traits import Kind, Profile, Traits, of_kind, top_rungs
from ..budget import UNLIMITED, Budget
from ..judging.verdicts import Verdict
from ..reducing.edits import growth
from ..reducing.edits.drafts import Draft, Edits, leaves
from ..reducing.edits.retyping import dtypes_in
from ..reducing.edits.sizes import shortened_by_one
from ..reducing.edits.structure import mirrored, other_outputs
from ..reducing.edits.subgraphs import guarded_loops
from ..reducing.edits.values import nearby, negative
from ..reducing.plainest import other_choices
from ..reducing.search import distinct, valid
from ..reducing.trial import Trial

_MOST_MIRRORED = 3
_WAYS_TO_GROW = 6
_LEAST_THRESHOLD = 8


class Reach:
    def __init__(self, trial: Trial, budget: Budget) -> None:
        """Of the trial's original."""
        self._trial, self._budget = trial, budget
        self._example, self._own = trial.original.example, trial.original.profile
        self._triggers, self._outputs = [self._own.traits], set(trial.original.symptom.outputs)
        self._failing = set(self._own.choices)
        self._spared, self._passed = set[tuple[str, str]](), set[tuple[str, str]]()
        self._failed_with: list[Traits] = [self._own.everything]
        self._passed_with: list[Traits] = []

    def signature(self) -> Signature:
        self._try_sizes()
        self._try_choices()
        self._try_roles()
        telling = [each for each in self._passed_with if not self._has_failed_with(each)]
        return Signature.of(
            self._trial.original.symptom,
            self._own,
            outputs=frozenset(self._outputs),
            triggers=tuple(self._triggers),
            unless=tuple(
                dict.fromkeys(top_rungs(each) for each in telling if not any(other < each for other in telling))
            ),
            choices=by_slot(self._failing),
            spared=by_slot(self._spared - self._failing),
            passed=by_slot(self._passed - self._failing),
        )

    def _valid(self, drafts: Iterable[Draft]) -> Iterable[tuple[Example, Profile]]:
        return valid(drafts, self._example, self._budget)

    def _note(self, failure: Failure) -> None:
        found = failure.profile
        self._failing.update(found.choices)
        self._outputs.update(failure.symptom.outputs)
        self._failed_with.append(found.everything)
        if not any(trigger <= found.everything for trigger in self._triggers):
            self._triggers.append(found.traits)

    def _try_sizes(self) -> None:
        """Where a larger model does not fail, the case ends: another bug may begin there."""
        grown = chain.from_iterable(map(self._grown, self._ways_to_grow()))
        gains = {example: found.everything - self._own.everything for example, found in grown}
        # Most failures last, and where the largest models fail, nothing that the others do can end the case.
        largest = [example for example, gain in gains.items() if not any(gain < other for other in gains.values())]
        self._try_grown({example: gains.pop(example) for example in largest})
        self._try_grown(gains)
        lengths = of_kind(self._own.traits, Kind.LENGTH)
        for example, found in self._valid(growth.folded(self._example)):
            # The elements are as many, but no axis is as long.
            if not lengths <= found.traits and self._trial.fails_alike(example):
                self._triggers.append(self._own.traits - lengths | top_rungs(of_kind(self._own.finer, Kind.COUNT)))
                self._failed_with.append(found.everything)

    def _ways_to_grow(self) -> list[Edits]:
        """None beside a distinct text and a trigger: those tell the cause at any size."""
        if self._trial.original.symptom.is_distinct and self._own.traits:
            return []
        loops = guarded_loops(self._example)
        return [loops] if self._is_by_chance() else [loops, negative(self._example), *growth.larger(self._example)]

    def _try_grown(self, gains: Mapping[Example, Traits]) -> None:
        """`gains` are the traits that each has beyond the original's."""
        by_size = sorted(gains.items(), key=lambda pair: -len(pair[1]))
        for example, gain in self._trial.ahead(pair for pair in by_size if not self._has_failed_with(pair[1])):
            if self._budget.is_spent or self._has_failed_with(gain):
                continue
            if self._trial.fails_however_mildly(example):
                self._failed_with.append(gain | self._own.everything)
            elif self._trial.verdict(example).verdict != Verdict.INCONCLUSIVE:
                self._passed_with.append(gain)

    def _has_failed_with(self, traits: Traits) -> bool:
        return any(traits <= each for each in self._failed_with)

    def _grown(self, drafts: Iterable[Draft]) -> Iterable[tuple[Example, Profile]]:
        grown = (pair for pair in self._valid(distinct(drafts)) if self._own.traits < pair[1].everything)
        return islice(grown, 1 if self._trial.hanging else _WAYS_TO_GROW)

    def _is_by_chance(self) -> bool:
        """Whether other values with the same traits pass. Then a larger tensor that passes says nothing about size."""
        others = self._valid(nearby(self._example)) if self._trial.original.symptom.verdict == Verdict.VALUE else ()
        return any(self._trial.passes(example) for example, found in others if found.traits == self._own.traits)

    def _try_choices(self) -> None:
        for example, found in self._trial.ahead(other_choices(self._trial.original, self._budget)):
            if self._budget.is_spent:
                return
            changed = found.choices - self._own.choices
            if failure := self._trial.fails_however_mildly(example):
                self._note(failure)
            # A pass says nothing about a dtype if the values did not survive it, or if it ended a mix of dtypes.
            elif (
                len(changed) <= len(self._own.ops)
                and _same_numbers(self._example, example, self._own)
                and len(dtypes_in(example)) >= len(dtypes_in(self._example))
            ):
                self._spared.update(changed if self._trial.verdict(example).verdict != Verdict.INCONCLUSIVE else ())
                self._passed.update(changed if self._trial.in_full.passes(example) else ())

    def _try_roles(self) -> None:
        # The list grows as it is read, since two nodes may both have their operands the other way round.
        mirrors, spellings = [self._example], {self._own.traits}
        for origin in islice(mirrors, _MOST_MIRRORED):
            for example, found in self._valid(mirrored(origin)):
                if found.traits not in spellings and (failure := self._trial.fails_alike(example)):
                    self._note(failure)
                    mirrors.append(example)
                    spellings.add(found.traits)
        for example, _ in self._valid(other_outputs(self._example)):
            if failure := self._trial.fails_in_any_output(example):
                self._note(failure)


def threshold(trial: Trial) -> int:
    """The length from which the original fails, if it has a long axis and passes with one element less."""
    example = trial.original.example
    longest = max((dim for array in leaves(example).values() for dim in array.shape), default=0)
    shorter = valid(shortened_by_one(example, longest), example, UNLIMITED) if longest >= _LEAST_THRESHOLD else ()
    return longest if any(trial.passes(each) for each, _ in islice(shorter, 1)) else 0


def _same_numbers(original: Example, other: Example, own: Profile) -> bool:
    theirs = leaves(other)
    pairs = ((array, theirs[name]) for name, array in leaves(original).items() if name in theirs)
    return all(
        not of_kind(own.traits, Kind.CONTENT)
        if STRING in (a.dtype, b.dtype)
        else np.allclose(a.astype(FLOAT64), b.astype(FLOAT64), 0.01, 0, equal_nan=True)
        for a, b in pairs
        if a.dtype != b.dtype
    )
