"""Elements for which the specification allows several answers, but not every one.

Their radius is infinite, as later steps cannot know which answer was given. The set itself judges only the result.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np

from ..ir.dtypes import FLOAT64, FLOATS, Array

Index: TypeAlias = tuple[int, ...]
_NUMBER = re.compile(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)", re.IGNORECASE)


class Bounded(Protocol):
    """Values with their radii, as a `Tensor` holds them."""

    value: Array

    @property
    def radii(self) -> Array: ...

    @property
    def is_float(self) -> bool: ...

    def broadcast_to(self, shape: tuple[int, ...], /) -> Bounded: ...


def _near(got: Array, value: Array, radius: Any) -> Array:
    same = (got == value) | ((got != got) & (value != value)) | ~(radius < np.inf)
    if value.dtype.kind in "Oc":
        return np.asarray(same)
    return np.asarray(same | ((radius > 0) & (np.abs(got.astype(FLOAT64) - value.astype(FLOAT64)) <= radius)))


def _range(option: Bounded, shape: tuple[int, ...], at: int) -> list[Any]:
    whole = option.broadcast_to(shape)
    value, radius = whole.value.item(at), whole.radii.item(at)
    return [value - radius, value + radius] if radius else [value, value]


@dataclass(frozen=True, eq=False)
class Answers(ABC):
    judged: Array
    """A mask of the elements that the set speaks of, in the result's order but perhaps in another shape."""

    @abstractmethod
    def admits(self, got: Array) -> Array:
        """Element by element. `got` has the shape of `judged`."""

    @abstractmethod
    def words(self, at: Index) -> str:
        """What an element may be."""

    def ranges(self, at: int) -> list[list[Any]]:
        """Returns the least and the greatest value of each answer for the element at a flat index."""
        raise NotImplementedError(f"the elements of {type(self).__name__} are not judged one by one")

    def stray(self, actual: Array) -> tuple[Index, str, int] | None:
        """The first element that is none of the answers, what it might have been, and the number of such elements."""
        with np.errstate(all="ignore"):
            got = actual.astype(FLOAT64) if actual.dtype in FLOATS else actual
            wrong = np.flatnonzero(self.judged & ~self.admits(got.reshape(self.judged.shape)))
        if not wrong.size:
            return None
        index, own = (tuple(map(int, np.unravel_index(wrong[0], each.shape))) for each in (actual, self.judged))
        return index, self.words(own), wrong.size


@dataclass(frozen=True, eq=False)
class OneOf(Answers):
    options: tuple[Bounded, ...]
    """Each broadcasts to the mask."""

    def admits(self, got: Array) -> Array:
        return np.asarray(np.any([_near(got, option.value, option.radii) for option in self.options], 0))

    def ranges(self, at: int) -> list[list[Any]]:
        return [_range(option, self.judged.shape, at) for option in self.options]

    def words(self, at: Index) -> str:
        def text(option: Bounded) -> str:
            value, radius = option.value[at], option.radii[at]
            if option.is_float and radius > abs(value) / 100 + 1e-6:
                return f"from {value - radius:.4g} to {value + radius:.4g}"
            return f"{value:.9g}" if option.is_float else str(value)

        return " or ".join(dict.fromkeys(text(option.broadcast_to(self.judged.shape)) for option in self.options))


@dataclass(frozen=True, eq=False)
class Pointing(Answers):
    """An index that points at one of several elements."""

    places: Array
    """With one more axis than the mask, at the end. -1 fills it up."""

    def admits(self, got: Array) -> Array:
        return np.asarray((got >= 0) & (self.places == got[..., None]).any(-1))

    def ranges(self, at: int) -> list[list[Any]]:
        places = self.places[np.unravel_index(at, self.judged.shape)]
        return [[place, place] for place in np.unique(places[places >= 0]).tolist()]

    def words(self, at: Index) -> str:
        places = np.unique(self.places[at][self.places[at] >= 0])
        return " or ".join(map(str, places[:6])) + (" or another tie" if places.size > 6 else "")


@dataclass(frozen=True, eq=False)
class InAnyOrder(Answers):
    rows: Bounded
    """With one radius along the axis, so that sorting pairs the elements up."""
    axis: int

    def admits(self, got: Array) -> Array:
        order, fits = np.argsort(got, self.axis), np.empty(got.shape, bool)
        ranked = _near(np.take_along_axis(got, order, self.axis), np.sort(self.rows.value, self.axis), self.rows.radii)
        np.put_along_axis(fits, order, ranked, self.axis)
        return fits

    def words(self, at: Index) -> str:
        row = np.moveaxis(self.rows.value, self.axis, -1)[tuple(np.delete(at, self.axis))]
        return f"{', '.join(map(str, row[:6].tolist()))}{', ...' if row.size > 6 else ''} in any order"


@dataclass(frozen=True, eq=False)
class Spelling(Answers):
    """Any text that reads as the number."""

    numbers: Bounded

    def admits(self, got: Array) -> Array:
        texts = [text.decode(errors="replace") if isinstance(text, bytes) else str(text) for text in got.flat]
        if not self.numbers.is_float:
            texts = [{"true": "1", "false": "0"}.get(text.lower(), text) for text in texts]
        legible = np.reshape([bool(_NUMBER.fullmatch(text)) for text in texts], got.shape)
        read = np.reshape([float(text) if fits else 0.0 for text, fits in zip(texts, legible.flat)], got.shape)
        return np.asarray(legible & _near(read, self.numbers.value, self.numbers.radii))

    def ranges(self, at: int) -> list[list[Any]]:
        return [_range(self.numbers, self.judged.shape, at)]

    def words(self, at: Index) -> str:
        return f"a text that reads as {self.numbers.value[at]}"
