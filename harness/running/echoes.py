"""Tells the failures that most likely have the cause of a case in another operator. It excuses none of them."""

from typing import NamedTuple

from ...engine.ir.dtypes import BY_NAME
from ..baseline.failure import Failure
from ..baseline.signature import Signature
from ..baseline.traits import Kind, Traits, of_kind
from ..judging.symptom import Symptom

_USUAL_DTYPE = "float32"
_USUAL_CONTENTS = {"negative", "zero", "fractional", "from 16"}


def _oddities(traits: Traits) -> frozenset[str]:
    return frozenset(each.feature for each in of_kind(traits, Kind.CONTENT)) - _USUAL_CONTENTS


class Motif(NamedTuple):
    """What a case needs, whatever its operator is."""

    target: str
    symptom: Symptom
    dtypes: frozenset[str]
    """Empty for any."""
    oddities: frozenset[str]

    @staticmethod
    def of(failure: Failure, signature: Signature) -> "Motif | None":
        """None unless it has a text of its own, or spares the usual dtype: then its cause may be in shared code."""
        if signature.is_distinct:
            return Motif(failure.target, failure.symptom.anywhere, frozenset(), frozenset())
        slots = (slot for slot, dtypes in signature.passed.items() if _USUAL_DTYPE in dtypes)
        dtypes = frozenset(each for slot in slots for each in signature.choices.get(slot, ()) if each in BY_NAME)
        oddities = _oddities(signature.triggers[0])
        return Motif(failure.target, failure.symptom.anywhere, dtypes, oddities) if dtypes else None

    def dtypes_in(self, failure: Failure) -> frozenset[str]:
        return self.dtypes.intersection(value for _, value in failure.profile.choices)

    def is_echoed_by(self, failure: Failure) -> bool:
        if failure.target != self.target or not self.symptom.covers(failure.symptom.anywhere):
            return False
        has_dtype = not self.dtypes or bool(self.dtypes_in(failure))
        return has_dtype and self.oddities <= _oddities(failure.profile.traits)
