"""A case's signature: its symptom, and what the reducer could not remove."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from ...engine.ir.graph import bare
from ..judging.symptom import Symptom
from ..judging.verdicts import Verdict
from .traits import Profile, Traits


@dataclass(frozen=True, kw_only=True)
class Signature(Symptom):
    ops: frozenset[str]
    triggers: tuple[Traits, ...] = (frozenset(),)
    """The failure needs all the traits of one of these."""
    unless: tuple[Traits, ...] = ()
    """With all the traits of one of these, the case passed."""
    choices: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """For each type parameter and operator version, the values with which the case failed."""
    spared: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """And those with which it did not."""
    passed: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """Of those, the ones with which it passed, and was not merely refused."""
    also: tuple["Signature", ...] = ()
    """The other forms in which the cause was seen when the case was made: related operators, and other error texts."""

    @staticmethod
    def of(seen: Symptom, found: Profile, **wider: Any) -> "Signature":
        """That of one failure, as it is."""
        own: dict[str, Any] = {"ops": found.ops, "triggers": (found.traits,), "choices": by_slot(found.choices)}
        return Signature(**{each.name: getattr(seen, each.name) for each in fields(Symptom)} | own | wider)

    @property
    def forms(self) -> tuple["Signature", ...]:
        return self, *self.also

    @property
    def other_ops(self) -> list[str]:
        return sorted({bare(op) for form in self.also for op in form.ops - self.ops})

    @property
    def other_messages(self) -> list[str]:
        return [form.message for form in self.also if form.ops == self.ops]

    @property
    def is_narrowing(self) -> bool:
        """Whether float64 alone is slightly off, as it is where a step is taken in float32."""
        dtypes = [chosen for chosen in self.choices.values() if any("float" in name for name in chosen)]
        return self.slight and bool(dtypes) and all(chosen == {"float64"} for chosen in dtypes)

    def form_for(self, seen: Symptom, found: Profile) -> "Signature | None":
        return next((form for form in self.forms if form.covers(seen) and form._admits(found)), None)

    def _admits(self, found: Profile) -> bool:
        """Beside a distinct text, untried dtypes and versions do not count, nor do nodes around a pattern."""
        if not self.is_distinct:
            return self.triggered_by(found)
        is_pattern = len(self.ops) > 1 and self.verdict == Verdict.ERROR
        return (self.ops <= found.ops if is_pattern else self.ops == found.ops) and self._has_trigger(found)

    def triggered_by(self, found: Profile) -> bool:
        return self.ops == found.ops and self._has_trigger(found) and self.has_choices(found)

    def _has_trigger(self, found: Profile) -> bool:
        return any(trigger <= found.everything for trigger in self.triggers) and not self.spares(found)

    def has_choices(self, found: Profile) -> bool:
        return not self._other_choices(found)

    def _other_choices(self, found: Profile) -> dict[str, frozenset[str]]:
        # Not every version of an operator has every type parameter.
        chosen = by_slot(found.choices).items()
        return {slot: values for slot, values in chosen if values.isdisjoint(self.choices.get(slot, values))}

    def spares(self, found: Profile) -> bool:
        """Whether the case was seen not to fail on the like. A failure there has another cause."""
        if any(exception <= found.everything for exception in self.unless):
            return True
        # Each was tried by itself: two dtypes that both pass may fail when they are mixed.
        others = self._other_choices(found)
        return len(others) <= len(self.ops) and any(
            each <= self.spared.get(slot, set()) for slot, each in others.items()
        )


def by_slot(choices: Iterable[tuple[str, str]]) -> dict[str, frozenset[str]]:
    slots: dict[str, frozenset[str]] = {}
    for slot, value in sorted(choices):
        slots[slot] = slots.get(slot, frozenset()) | {value}
    return slots
