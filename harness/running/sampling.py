"""Tests a signature by examples that are drawn in and around its trigger, and corrects it by what they show."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from math import comb
from random import Random

from ...engine.example import Example
from ...generators.scope import Scope
from ...generators.seeded import Recipe, generate
from ...generators.strategies import families
from ..baseline.case import Case
from ..baseline.feature import Feature, Features, Kind, in_steps, of_kind, strongest
from ..baseline.features import features_of, is_opaque
from ..baseline.signature import Common, Signature
from ..budget import Budget
from ..judging.look import admitting
from ..judging.observation import LOST, Observation
from ..judging.verdicts import Verdict
from ..reducing.predicate import Predicate
from ..reducing.reducer import is_reducible
from ..reducing.search import SHRINKING, simpler_examples
from .fuzz.mutate import ANY_WAY, larger, neighbour, other_values, resized, sibling

_FRESH = {"node": 160, "empty": 24}
_SAMPLES, _WALKS = 64, 96
_ENOUGH = 6
"""Fewer examples say nothing about a look, or about a feature that may be needless."""
_MOST, _BY_CHANCE = 0.7, 0.15
_CHANCE = 1e-4
"""A trigger is narrowed only by a feature that is less likely than this to have met passes alone by chance."""
_CONTROLS, _LARGEST_CONTROL = 10, 1024


@lru_cache(maxsize=16)
def fresh_nodes(op: str, scope: Scope) -> list[Example]:
    counts = {family: count for family, count in _FRESH.items() if op in families()[family].focuses(scope)}
    drawn = generate([Recipe(family, op, 0, number) for family in counts for number in range(counts[family])], scope)
    return [each for each in drawn if isinstance(each, Example) and list(each.model.ops) == [op]]


def is_editable(case: Case, example: Example) -> bool:
    """Whether other examples can be made from a case, and tell anything about it."""
    is_plain = case.is_minimal and not (case.flaky or case.undefined or case.signature.ending == LOST)
    return is_plain and case.verdict != Verdict.TIMEOUT and not is_opaque(example) and is_reducible(example)


@dataclass
class Sampling:
    predicate: Predicate
    form: Signature
    budget: Budget
    is_ours: Callable[[Observation], bool]
    """Whether a failure has the bug's site, and no other bug explains it."""
    duplicates: Sequence[Example]
    """The examples of the bug's other cases."""

    def __post_init__(self) -> None:
        self.fresh = fresh_nodes(min(self.form.ops), self.predicate.scope) if len(self.form.ops) == 1 else []
        # Narrowing needs both kinds, since most walks fail and all fresh nodes may pass.
        drawn = [*self.fresh, *filter(None, self._walks())]
        self._drawn = [self.predicate.original.example, *Random(0).sample(drawn, len(drawn))]
        self.form = replace(self.form, common=None)
        self._widen()
        self._inside = list(islice(filter(self.is_inside, self._drawn), _SAMPLES))
        self._narrow()
        self._find_common()
        failures = (self.predicate.observe(each).judgement for each in self.failing)
        looks = [each.look for each in failures if each.look]
        self.form = replace(self.form, looks=admitting(looks) if len(looks) >= _ENOUGH else frozenset())

    def is_inside(self, example: Example) -> bool:
        return self.form.trigger_in(found := features_of(example)) is not None and not self.form.untried(found)

    def _failure(self, example: Example) -> Observation | None:
        return next(
            filter(replace(self.form, looks=frozenset()).shows_in, self.predicate.observe(example).facets), None
        )

    def _fails(self, example: Example) -> bool:
        return self._failure(example) is not None

    @property
    def failing(self) -> list[Example]:
        return [each for each in self._inside if self.is_inside(each) and self._fails(each)]

    @property
    def passing(self) -> list[Example]:
        return [each for each in self._inside if self.is_inside(each) and self.predicate.passes(each)]

    def _walks(self) -> Iterator[Example | None]:
        """Yields random walks from the case. Fresh nodes are what a run meets, but seldom reach a narrow trigger."""
        own, random = self.predicate.original.example, Random(0)
        ways = tuple(each for each in ANY_WAY if each is not sibling), (larger, resized, other_values, other_values)
        for turn in range(_WALKS if self.form.ops == features_of(own).ops else 0):
            yield None if self.budget.is_spent else neighbour(own, random, self.predicate.scope, ways[turn % 3 == 2])

    def _widen(self) -> None:
        """Drops what only makes the minimal example fail from the trigger, and the exceptions that passed by chance."""
        for feature in sorted(of_kind(self.form.triggers[0], Kind.CONTENT | Kind.SIZE | Kind.RANK)):
            self._try(replace(self.form, triggers=(self.form.triggers[0] - {feature}, *self.form.triggers[1:])))
        for choice in sorted(self.form.passed):
            self._try(self.form.failing_with(frozenset([choice])))
        for exception in self.form.unless:
            self._try(replace(self.form, unless=tuple(each for each in self.form.unless if each != exception)))

    def _try(self, wider: Signature) -> None:
        """Takes a wider signature if most of the examples that it adds fail too."""
        outside, narrow, self.form = [each for each in self._drawn if not self.is_inside(each)], self.form, wider
        judged = (each for each in filter(self.is_inside, outside) if self._fails(each) or self.predicate.passes(each))
        failed = list(map(self._fails, islice(judged, 4 * _ENOUGH)))
        if sum(failed) < max(_ENOUGH, _MOST * len(failed)):
            self.form = narrow

    def _narrow(self) -> None:
        """Asks for a feature that all failing examples have, or rules out one that none has, to spare the passes."""
        while (passing := list(map(features_of, self.passing))) and (failing := list(map(features_of, self.failing))):
            least = (f._replace(at_least=min(each.measure(f) for each in failing)) for f in failing[0].features)
            needed = {f: sum(not each.has([f]) for each in passing) for f in least if f.at_least >= 0}
            counts = Counter[Feature](feature for each in passing for feature in each.coarse)
            spared = needed | {f: counts[f] for f in counts if not any(each.has([f]) for each in failing)}
            best = max(sorted(spared), key=spared.__getitem__, default=None)
            total = len(passing) + len(failing)
            if not best or comb(len(passing), spared[best]) / comb(total, spared[best]) > _CHANCE:
                return
            if best in needed:
                self.form = replace(self.form, triggers=tuple(strongest({*each, best}) for each in self.form.triggers))
            else:
                self.form = replace(self.form, unless=(*self.form.unless, frozenset([best])))

    def _find_common(self) -> None:
        """Frees the signature of one example's sizes and values, where they only stand in for the cause.

        They do so if many examples in the trigger pass, or if the bug has been accepted with other ones too.
        """
        narrow, own, shared = self.form, self.predicate.original.example, in_steps(self.form.triggers[0])
        settings = of_kind(shared, Kind.SETTING) | of_kind((f for f in shared if not f.is_ordinary), ~Kind.LENGTH)
        seen = (features_of(x) for x in self.duplicates if features_of(x).ops == narrow.ops and self._fails(x))
        duplicates = [each for each in seen if not settings or settings & each.coarse]
        if not duplicates and len(self.passing) < max(2, _BY_CHANCE * len(self.failing)):
            return
        minimal = [each.coarse for each in (features_of(own), *duplicates) if each.ops == narrow.ops]
        admits = frozenset(each for each in shared.union(*minimal) if not each.is_ordinary)
        widest = Common(settings.intersection(*minimal), admits)
        outside = (x for x in self._drawn if features_of(x).ops == narrow.ops and not self.is_inside(x))
        plain = islice((x for x in outside if widest.is_met_by(features_of(x))), _SAMPLES)
        others = [features_of(x.example).coarse for x in filter(None, map(self._failure, plain)) if self.is_ours(x)]
        # With no setting to mark out the faulty code, only a failure that lacks a value shows it to be needless.
        needless = of_kind(shared - settings, Kind.CONTENT | Kind.LENGTH) if settings else frozenset()
        if not (needless or others or duplicates):
            return
        needs = shared.intersection(*minimal, *others) - needless
        unless = tuple(each for each in narrow.unless if self._is_real_exception(each, needs, admits))
        wide = narrow.failing_with(frozenset[Feature]().union(*(each.choices for each in duplicates)))
        self.form = replace(wide, common=Common(strongest(needs), strongest(admits - needs)), unless=unless)
        self._inside = list(islice(filter(self.is_inside, self._drawn), 2 * _SAMPLES))
        # What the case is to excuse on trust, controls have to guard.
        if self.passing and not any(map(_is_telling, self.passing)):
            self.form = narrow

    def _is_real_exception(self, features: Features, needs: Features, admits: Features) -> bool:
        """Whether a bug that strikes by chance ends at these features. One example that passed does not show that."""
        beyond = list(islice((x for x in self._drawn if features_of(x).has(features | needs)), 2 * _ENOUGH))
        if any(map(self.is_ours, filter(None, map(self._failure, beyond)))):
            return False
        is_ordinary = all(each.is_ordinary or each in admits for each in features)
        return not is_ordinary or sum(map(self.predicate.passes, beyond)) >= _ENOUGH

    def controls(self, is_known_by_site: bool) -> list[Example]:
        """Returns passing examples that the case would excuse: the plainest, and then those that add most features."""
        others = filter(self.predicate.passes, self.fresh[:_ENOUGH] if is_known_by_site else ())
        telling = sorted(filter(_is_telling, (*self.passing, *others)), key=lambda each: each.largest)
        unmet = {each: features_of(each).coarse | features_of(each).choices for each in telling}
        chosen = list(dict.fromkeys(telling[:1] + telling[-1:]))
        while unmet and len(chosen) < _CONTROLS:
            met = frozenset[Feature]().union(*(unmet.get(each, ()) for each in chosen))
            unmet = {each: features - met for each, features in unmet.items() if features - met}
            chosen += [max(unmet, key=lambda each: len(unmet[each]))] if unmet else []
        return chosen

    def passing_neighbour(self) -> list[Example]:
        """Returns a model that is one edit from the case and passes, if there is one. It has to go on running."""
        edited = (each for edit in SHRINKING for each in simpler_examples(self.predicate.original, edit, set()))
        alike = (each for each in edited if features_of(each).ops == self.form.ops)
        small = (each for each in islice(alike, _ENOUGH) if each.largest <= _LARGEST_CONTROL)
        return list(islice(filter(self.predicate.passes, small), 1))


def _is_telling(example: Example) -> bool:
    """Whether it is small, and has results that could be wrong."""
    sizes = (getattr(example.values[0][name], "size", 1) for name in example.model.graph.outputs)
    return example.largest <= _LARGEST_CONTROL and all(sizes)
