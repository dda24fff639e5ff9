"""Finds out how far a reduced failure reaches, by trying its neighbours: other dtypes, opsets, roles and sizes."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from ...engine import dtypes
from ...engine.example import Example
from ..signature import Signature
from ..traits import Profile, profile
from .drafts import Draft, vetted
from .search import Failure, Test
from .structure import mirrored
from .tensors import dtypes_in, larger, retyped
from .versions import other_opsets


def _valid(drafts: Iterable[Draft], origin: Example, deadline: float) -> Iterator[tuple[Example, Profile]]:
    for draft in drafts:
        if time.monotonic() < deadline and (example := vetted(draft, origin)):
            yield example, profile(example)


def _other_choices(failure: Failure, deadline: float) -> Iterator[tuple[Example, Profile]]:
    """Plainest first."""
    example = failure.example
    pairs = ((old, new) for old in dtypes_in(example) for new in dtypes.ALL if new != old and new.kind != "c")
    drafts = (draft for old, new in pairs for draft in retyped(example, old, new))
    seen = {failure.profile.choices}
    for source in (drafts, other_opsets(example)):
        for other, found in _valid(source, example, deadline):
            if found.choices not in seen:
                seen.add(found.choices)
                yield other, found


def _plainness(found: Profile) -> tuple[int, int, int]:
    types = sum(dtypes.ALL.index(dtypes.BY_NAME[value]) for _, value in found.choices if value in dtypes.BY_NAME)
    return len(found.traits), types, -sum(int(value) for _, value in found.choices if value.isdigit())


def plainest_choices(failure: Failure, test: Test, deadline: float, is_known: Callable[[Failure], object]) -> Failure:
    """The failure in its most ordinary dtypes and newest opset, so that one cause always gives one case.

    It never moves onto a known case: that one was tried with these choices and passed, so this is something else.
    """
    while True:
        for example, found in _other_choices(failure, deadline):
            if _plainness(found) < _plainness(failure.profile) and (judgement := test(example)):
                other = Failure(example, judgement)
                if not is_known(other):
                    failure = other
                    break
        else:
            return failure


def generalize(failure: Failure, test: Test, deadline: float) -> Signature:
    own = failure.profile
    choices = defaultdict(set)
    triggers = [own.traits]

    def note(found: Profile) -> None:
        for slot, value in found.choices:
            choices[slot].add(value)
        if not any(trigger <= found.traits for trigger in triggers):
            triggers.append(found.traits)

    note(own)
    for example, found in _other_choices(failure, deadline):
        if test(example):
            note(found)
    for example, found in _valid(mirrored(failure.example), failure.example, deadline):
        if found.traits != own.traits and test(example):
            note(found)
    unless = []
    for example, found in _valid(larger(failure.example), failure.example, deadline):
        added = found.traits - own.traits
        if added and added not in unless and not any(added <= trigger for trigger in triggers) and not test(example):
            unless.append(added)
    failing = {slot: frozenset(values) for slot, values in choices.items()}
    return Signature(failure.symptom, own.ops, tuple(triggers), tuple(unless), failing)
