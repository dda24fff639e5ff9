"""A feature is one property of an example. Signatures and the scheduler are both built on features."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Flag, auto
from functools import cached_property
from typing import NamedTuple, TypeAlias

from ...engine.ir.signatures import LATEST_OPSET, signature

LENGTHS = (2, 4, 8, 16, 32, 128, 256, 512, 1024, 2048, 4096, 16384, 65536)
MAGNITUDES = (16, 2**24, 2**53)


class Kind(Flag):
    LENGTH = auto()
    UNLIKE = auto()
    RANK = auto()
    PRESENCE = auto()
    CONTENT = auto()
    HAZARD = auto()
    LINK = auto()
    SPELLING = auto()
    SETTING = auto()
    DETAIL = auto()
    """These only mark out how far a case reaches. The reducer does not see them."""
    CHOICE = auto()

    SIZE = LENGTH | UNLIKE
    """Cutting a tensor down may bring these about."""


# Saved signatures hold these names, so changing one needs a new case format.
_WORDINGS = {
    Kind.LENGTH: {"length": "an axis of {at_least} or more"},
    Kind.UNLIKE: {"unlike": "{operand} has another shape than {value}"},
    Kind.RANK: {"rank": "{operand} has rank {at_least} or more", "scalar": "{operand} is a scalar"},
    Kind.PRESENCE: {
        "given": "{operand} is given",
        "requested": "{operand} is asked for",
        "set": "{operand} is set",
        "reaches": "{operand} reaches {at_least}",
        "count": "{at_least} or more {operand}",
        "empty output": "an empty output",
        "filled from empty": "elements from an empty input",
    },
    Kind.CONTENT: {
        "magnitude": "{operand} reaches {at_least}",
        **{name: f"{{operand}} holds {name} values" for name in ("negative", "fractional", "tiny", "extreme")},
        **{name: f"{{operand}} holds a {name}" for name in ("zero", "NaN")},
        "not finite": "{operand} is not all finite",
        "text": "{operand} holds a text that is {value}",
    },
    Kind.HAZARD: {"hazard": "{value}"},
    Kind.LINK: {"producer": "{operand} comes from {value}", "repeated": "{value} twice"},
    Kind.SPELLING: {"unnamed": "an {operand} named as empty"},
    Kind.SETTING: {
        "equals": "{operand} = {value}",
        "not default": "{operand} is not its default",
        **{name: f"{{operand}} is {name}" for name in ("constant", "nonzero", "optional")},
        "sequence": "{operand} is a sequence",
        "holds nothing": "{operand} holds nothing",
        "equation": "the equation is {value}",
        "broadcasts": "broadcasts",
        "empty input": "an empty input",
        "repeated key": "a repeated key",
        "model": "{value}",
    },
    Kind.DETAIL: {
        "elements": "{at_least} or more elements",
        "extent": "the {value} axis of {operand} reaches {at_least}",
        "all negative": "{operand} is all negative",
    },
    Kind.CHOICE: {"dtype": "{operand} is {value}", "version": "version {value}"},
}
_KINDS = {name: kind for kind, wordings in _WORDINGS.items() for name in wordings}
_STEPS = {"rank": (2, 3, 4, 5), "count": (2, 3), "magnitude": MAGNITUDES}
ORDINARY_NAMES = {"set", "nonzero", "requested", "reaches", "count", "negative", "zero", "fractional"}
_ORDINARY_UP_TO = 16


class Feature(NamedTuple):
    op: str = ""
    """Empty for a property of the whole model."""
    operand: str = ""
    """The input, output or attribute that it is about."""
    name: str = ""
    value: str = ""
    at_least: int = 0
    """The threshold of a feature that measures something."""

    @property
    def kind(self) -> Kind:
        return _KINDS.get(self.name, Kind.SETTING)

    @property
    def wording(self) -> str:
        return _WORDINGS[self.kind].get(self.name, "{operand} {name}").format(**self._asdict())

    @property
    def is_ordinary(self) -> bool:
        """Whether it is a plain size or value. Those make a wrong result show, and other features choose the code."""
        if self.name in ("length", "magnitude"):
            return self.at_least <= _ORDINARY_UP_TO
        if self.name == "not default":
            declared = signature(self.op, LATEST_OPSET)
            return bool(declared and isinstance(declared.defaults.get(self.operand), float))
        return self.kind in Kind.SIZE | Kind.RANK | Kind.DETAIL or self.name in ORDINARY_NAMES


Features: TypeAlias = frozenset[Feature]


def of_kind(features: Iterable[Feature], kind: Kind) -> Features:
    return frozenset(each for each in features if each.kind in kind)


def strongest(features: Iterable[Feature]) -> Features:
    """Leaves out each feature that one with a higher threshold implies."""
    return frozenset({each[:4]: each for each in sorted(features)}.values())


def in_steps(features: Iterable[Feature]) -> Features:
    """Gives each measure as the steps that it has passed, so that shrinking only takes features away."""
    return frozenset(
        each._replace(at_least=step) if step else each
        for each in features
        for step in (_STEPS.get(each.name, LENGTHS) if each.at_least else [0])
        if step <= each.at_least
    )


@dataclass(frozen=True)
class FeatureSet:
    """The features of one example."""

    ops: frozenset[str]
    features: Features
    """Each measure stands once, with its exact value."""
    choices: Features = frozenset()
    """Its dtypes and operator versions."""

    @cached_property
    def _measures(self) -> dict[tuple[object, ...], int]:
        return {each[:4]: each.at_least for each in self.features | self.choices}

    def measure(self, feature: Feature) -> int:
        """Returns how far the example has the feature, or -1 if it lacks it."""
        return self._measures.get(feature[:4], -1)

    def has(self, wanted: Iterable[Feature]) -> bool:
        return all(self._measures.get(each[:4], -1) >= each.at_least for each in wanted)

    def lacks(self, wanted: Iterable[Feature]) -> Features:
        return frozenset(each for each in wanted if not self.has([each]))

    @cached_property
    def trigger(self) -> Features:
        """The features that a failure needs, if the example is minimal."""
        return of_kind(self.features, ~Kind.DETAIL)

    @cached_property
    def coarse(self) -> Features:
        return in_steps(self.trigger)
