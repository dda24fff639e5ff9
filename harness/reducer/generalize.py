"""Finds out how far a reduced failure reaches, by trying its neighbours: other dtypes, opsets, roles and sizes."""

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

import numpy as np

from ...engine.example import Example
from ...engine.ir import dtypes
from ...engine.ir.dtypes import FLOAT64, STRING, DType
from ..case import Case
from ..compare import Verdict
from ..signature import Signature
from ..traits import Profile, profile
from .drafts import Draft, leaves, vetted
from .retyping import dtypes_in, retyped
from .search import Failure, Test
from .sizes import larger
from .structure import mirrored
from .subgraphs import guarded_loops
from .values import nearby
from .versions import other_opsets

_MOST_MIRRORED = 3


def _valid(drafts: Iterable[Draft], origin: Example, deadline: float) -> Iterator[tuple[Example, Profile]]:
    for draft in drafts:
        if time.monotonic() < deadline and (example := vetted(draft, origin)):
            yield example, profile(example)


def _alternatives(dtype: DType) -> list[DType]:
    offered = dtypes.COMMON if dtype in dtypes.COMMON else dtypes.ALL
    return [other for other in offered if other != dtype and other.kind != "c"]


def _other_choices(failure: Failure, deadline: float) -> Iterator[tuple[Example, Profile]]:
    """Other opsets, newest first, then other dtypes, plainest first."""
    example = failure.example
    # A failure in a type that was not tried is reduced when it comes, and then finds its way to the case.
    pairs = ((old, new) for old in dtypes_in(example) for new in _alternatives(old))
    drafts = (draft for old, new in pairs for draft in retyped(example, old, new))
    seen = {failure.profile.choices}
    for other, found in _valid(chain(other_opsets(example), drafts), example, deadline):
        if found.choices not in seen:
            seen.add(found.choices)
            yield other, found


def _plainness(found: Profile) -> tuple[int, int]:
    types = sum(dtypes.ALL.index(dtypes.BY_NAME[value]) for _, value in found.choices if value in dtypes.BY_NAME)
    return -sum(int(value) for _, value in found.choices if value.isdigit()), types


def plainest_choices(failure: Failure, test: Test, deadline: float, match: Callable[[Failure], Case | None]) -> Failure:
    """The failure in its newest opset and most ordinary dtypes, so that one cause always gives one case.

    It never moves onto a known case that passed with the present choices: this must then be something else.
    """
    start = failure.profile
    while True:
        for example, found in _other_choices(failure, deadline):
            if _plainness(found) < _plainness(failure.profile) and (judgement := test(example)):
                other = Failure(example, judgement)
                if not ((known := match(other)) and known.signature.spares(start)):
                    failure = other
                    break
        else:
            return failure


def generalize(failure: Failure, test: Test, passes: Callable[[Example], bool], deadline: float) -> Signature:
    own = failure.profile
    failing, passing = set(own.choices), set[tuple[str, str]]()
    triggers = [own.traits]

    def note(found: Profile) -> None:
        failing.update(found.choices)
        if not any(trigger <= found.traits for trigger in triggers):
            triggers.append(found.traits)

    for example, found in _other_choices(failure, deadline):
        if test(example):
            note(found)
        # Where the values did not survive the change of dtype, a pass says nothing about it.
        elif (
            len(changed := found.choices - own.choices) == 1
            and _same_numbers(failure.example, example)
            and passes(example)
        ):
            passing.update(changed)
    # The list grows as it is read, since two nodes may both have their operands the other way round.
    mirrors, spellings = [failure.example], {own.traits}
    for origin in islice(mirrors, _MOST_MIRRORED):
        for example, found in _valid(mirrored(origin), origin, deadline):
            if found.traits not in spellings and test(example):
                note(found)
                mirrors.append(example)
                spellings.add(found.traits)
    unless = []
    grown = () if _is_by_chance(failure, passes, deadline) else larger(failure.example)
    for example, found in _valid(chain(grown, guarded_loops(failure.example)), failure.example, deadline):
        added = found.traits - own.traits
        if added and added not in unless and not any(added <= each for each in triggers) and not test(example):
            unless.append(added)
    return Signature(
        failure.symptom, own.ops, tuple(triggers), tuple(unless), _by_slot(failing), _by_slot(passing - failing)
    )


def _is_by_chance(failure: Failure, passes: Callable[[Example], bool], deadline: float) -> bool:
    """Whether other values with the same traits pass. Then a larger tensor that passes says nothing about size."""
    if failure.judgement.verdict != Verdict.VALUE:
        return False
    others = _valid(nearby(failure.example), failure.example, deadline)
    return any(passes(example) for example, found in others if found.traits == failure.profile.traits)


def _same_numbers(original: Example, other: Example) -> bool:
    theirs = leaves(other)
    pairs = ((array, theirs[name]) for name, array in leaves(original).items() if name in theirs)
    return all(
        STRING not in (a.dtype, b.dtype) and np.allclose(a.astype(FLOAT64), b.astype(FLOAT64), 0.01, 0, equal_nan=True)
        for a, b in pairs
        if a.dtype != b.dtype
    )


def _by_slot(choices: set[tuple[str, str]]) -> dict[str, frozenset[str]]:
    return {slot: frozenset(value for each, value in choices if each == slot) for slot, _ in choices}
