"""A finding's signature: what the reducer could not remove. A later failure is known only if it meets one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from ..engine.example import Example
from ..engine.ir.dtypes import NAMES, SCHEMA_NAMES
from ..engine.ir.graph import bare
from ..engine.registry import OPERATORS
from .compare import Judgement, Verdict
from .traits import Profile

_TYPE_NAMES = "|".join(sorted({*NAMES.values(), *SCHEMA_NAMES.values(), "half", "mlfloat16"}, key=len, reverse=True))
_PARTICULARS = re.compile(
    rf"""(?<!\w)'[^'\n]*'|"[^"\n]*"|`[^`\n]*`|\S*/|\b0x[0-9a-f]+|\b(?:{_TYPE_NAMES}|[fiu](?:8|16|32|64))(?:_t)?\b|\b\w*\d\w*""",
    re.IGNORECASE,
)
# C++ errors quote the function that raised them, whose template arguments spell the dtype.
_CPP_FUNCTION = re.compile(r"\[with [^\]]*\]|<[^<>]*>")
_MESSAGE_WORDS = 60
_WORDS_OF_A_DISTINCT_ERROR = 8


class Symptom(NamedTuple):
    verdict: str
    message: str = ""
    """An error's text, less its names and numbers; or the shortcut that accounts for wrong values."""
    slight: bool = False

    @property
    def is_distinct(self) -> bool:
        """Whether its text is long enough to tell its cause from others better than sizes and dtypes can."""
        return len(self.message.split()) >= _WORDS_OF_A_DISTINCT_ERROR

    def covers(self, other: "Symptom") -> bool:
        """A gross error may look slight on some inputs, but a slight one explains no gross one."""
        return self[:2] == other[:2] and (other.slight or not self.slight)


def symptom(judgement: Judgement, example: Example) -> Symptom:
    message = _generalized(judgement.detail, example) if judgement.verdict == Verdict.ERROR else judgement.shortcut
    return Symptom(judgement.verdict.value, message, judgement.slight and not message)


@cache
def _operator_names() -> frozenset[str]:
    return frozenset(map(bare, OPERATORS.ops()))


def _generalized(text: str, example: Example) -> str:
    graph = example.model.graph
    # Any operator's name goes: a runtime also names the nodes that it inlined or put in.
    names = {*graph.inputs, *graph.initializers, *_operator_names()}
    names.update(name for node in graph.walk() for name in (*node.outputs, node.name, bare(node.op)))
    words = re.findall(r"[A-Za-z_]{2,}", _PARTICULARS.sub(" ", _CPP_FUNCTION.sub(" ", text[:4000])))
    # An optimizer names a new node after an old one, whose name may be empty.
    derived = ("_", *(f"{node.name}_" for node in graph.walk()))
    words = [word for word in words if not word.startswith(derived)]
    # Without repeats, a message that lists something per dim or per input reads the same for any number of them.
    return " ".join(list(dict.fromkeys(word for word in words if word not in names))[:_MESSAGE_WORDS])


@dataclass(frozen=True)
class Signature:
    symptom: Symptom
    ops: frozenset[str]
    triggers: tuple[frozenset[str], ...]
    """The failure needs all the traits of one of these."""
    unless: tuple[frozenset[str], ...]
    """With all the traits of one of these, the case passed."""
    choices: Mapping[str, frozenset[str]]
    """For each type parameter and operator version, the values with which the case failed."""
    spared: Mapping[str, frozenset[str]]
    """And those with which it passed."""
    also: tuple["Signature", ...] = ()
    """The other forms in which the cause was seen when the case was made: related operators, and other error texts."""

    @property
    def forms(self) -> tuple["Signature", ...]:
        return self, *self.also

    @property
    def other_ops(self) -> list[str]:
        return sorted({bare(op) for form in self.also for op in form.ops - self.ops})

    @property
    def other_messages(self) -> list[str]:
        return [form.symptom.message for form in self.also if form.ops == self.ops]

    def met_by(self, seen: Symptom, found: Profile) -> bool:
        return any(form.symptom.covers(seen) and form.triggered_by(form._relevant(found)) for form in self.forms)

    def _relevant(self, found: Profile) -> Profile:
        """Beside a distinct text, dtypes and versions do not count, nor do further nodes around a refused pattern."""
        if not self.symptom.is_distinct:
            return found
        is_pattern = len(self.ops) > 1 and self.symptom.verdict == Verdict.ERROR
        return Profile(found.ops & self.ops if is_pattern else found.ops, found.traits, frozenset())

    def triggered_by(self, found: Profile) -> bool:
        return (
            self.ops == found.ops
            and any(trigger <= found.traits for trigger in self.triggers)
            and not any(exception <= found.traits for exception in self.unless)
            and all(self._allows(slot, found) for slot in self.choices)
        )

    def _allows(self, slot: str, found: Profile) -> bool:
        # Not every version of an operator has every type parameter.
        chosen = {value for each, value in found.choices if each == slot}
        return not chosen or bool(chosen & self.choices[slot])

    def spares(self, found: Profile) -> bool:
        return any(value in form.spared.get(slot, ()) for form in self.forms for slot, value in found.choices)

    def to_json(self) -> dict[str, Any]:
        return {
            **self.symptom._asdict(),
            "ops": sorted(self.ops),
            "triggers": [sorted(trigger) for trigger in self.triggers],
            "unless": [sorted(exception) for exception in self.unless],
            "choices": {slot: sorted(values) for slot, values in sorted(self.choices.items())},
            "spared": {slot: sorted(values) for slot, values in sorted(self.spared.items())},
        } | ({"also": [form.to_json() for form in self.also]} if self.also else {})

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "Signature":
        return Signature(
            Symptom(Verdict(data["verdict"]).value, data["message"], data["slight"]),
            frozenset(data["ops"]),
            tuple(map(frozenset, data["triggers"])),
            tuple(map(frozenset, data["unless"])),
            {slot: frozenset(values) for slot, values in data["choices"].items()},
            {slot: frozenset(values) for slot, values in data["spared"].items()},
            tuple(map(Signature.from_json, data.get("also", ()))),
        )
