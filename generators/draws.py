"""The random choices that generators make. Each is one Hypothesis draw that shrinks toward the plainest answer."""

import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeAlias, TypeVar

import numpy as np
from hypothesis import strategies as st

T = TypeVar("T")

# Optimized kernels switch code paths at the width of a vector or a tile.
_WIDTHS = (7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129)
_LONG_EDGES = (256, 384, 512, 768, 1024, 1024, 2048, 3072, 4096, 4096, 16384, 65536, 65536, 98304)
_MOST_IN_LONG_DIMS = 2**19
_SMALL_DIMS = (1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6)
_SPREAD = 0x9E3779B97F4A7C15F39CC0605CEDC835
_PCG64 = {"bit_generator": "PCG64", "has_uint32": 0, "uinteger": 0}
_RANKS = (0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5)


Pick: TypeAlias = Callable[[int], int]
"""Gives a whole number from 0 up to, and not including, its argument. Every choice is made through one."""


@cache
def _shared_rng(thread: int) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64())


@cache
def _below(count: int) -> st.SearchStrategy[int]:
    return st.integers(0, count - 1)


def drawing(draw: st.DrawFn) -> Pick:
    return lambda count: draw(_below(count))


class Draws:
    def __init__(self, pick: Pick) -> None:
        self._pick, self._rng = pick, _shared_rng(threading.get_ident())
        # Decided once per example: were any dim free to be 0, nine examples in ten would be empty.
        self.empty = False
        self.longs = 0
        """How many more dims may be as long as in real models."""
        self._long_room = _MOST_IN_LONG_DIMS

    def integer(self, low: int, high: int) -> int:
        """Both ends included. Shrinks toward `low`."""
        return low if low == high else low + self._pick(high - low + 1)

    def signed(self, limit: int) -> int:
        """From -limit to limit. Shrinks toward 0."""
        drawn = self.integer(0, 2 * limit)
        return (drawn + 1) // 2 if drawn % 2 else -(drawn // 2)

    def choice(self, options: Sequence[T]) -> T:
        """Shrinks toward the first."""
        return options[self.integer(0, len(options) - 1)]

    def chance(self, probability: float = 0.5) -> bool:
        """Shrinks toward False."""
        return self.integer(0, 99) >= 100 - round(100 * probability)

    def maybe(self, *options: T) -> T | None:
        """One of the options, or None to leave an attribute unset."""
        return self.choice((None, *options))

    def flag(self) -> int | None:
        """A boolean attribute: unset, 0 or 1."""
        return self.choice((None, 0, 1, 1))

    def permutation(self, items: Sequence[T]) -> list[T]:
        left = list(items)
        return [left.pop(self.integer(0, len(left) - 1)) for _ in items]

    def rng(self) -> np.random.Generator:
        """For bulk contents, which would be slow to draw one by one. Each call starts the one generator afresh."""
        state = (self.integer(0, 2**24 - 1) + 1) * _SPREAD % 2**128
        # Seeding a new generator costs more than filling a small tensor.
        self._rng.bit_generator.state = _PCG64 | {"state": {"state": state, "inc": _SPREAD}}
        return self._rng

    def dim(self, *, zero: bool = True) -> int:
        """A small length. It is 0 only in an empty example, and never unless `zero`."""
        return 0 if zero and self.empty and self.chance(0.4) else self.choice(_SMALL_DIMS)

    def long(self, most: int = 2**17, chance: float = 1.0) -> int:
        """A length of real models, or one beside it. 0 if the example is not to have another."""
        edges = [edge for edge in _LONG_EDGES if edge <= min(most, self._long_room)]
        if not (self.longs and edges and self.chance(chance)):
            return 0
        length = self.choice(edges) + self.choice((0, 1, 1, -1))
        self.longs, self._long_room = self.longs - 1, self._long_room // length
        return length

    def width(self, *, zero: bool = True, most: int = 129, longest: int = 4096) -> int:
        """A length that is small, or lies beside the width of a vector or tile."""
        if length := self.longs and self.long(longest, 0.55):
            return length
        return self.choice([w for w in _WIDTHS if w <= most]) if self.chance(0.35) else self.dim(zero=zero)

    def rank(self, least: int = 0, most: int = 5) -> int:
        return self.choice([rank for rank in _RANKS if least <= rank <= most] or [least])

    def shape(
        self, least_rank: int = 0, most_rank: int = 5, *, zero: bool = True, longest: int = 2**17
    ) -> tuple[int, ...]:
        if self.longs and most_rank:
            dims = [
                self.choice((1, 1, 2, 3))
                for _ in range(self.rank(max(least_rank, 1), max(min(most_rank, 3), least_rank)))
            ]
            for axis in (self.choice((-1, -1, self.axis(len(dims)))), 0):
                dims[axis] = self.long(longest) or dims[axis]
            return tuple(dims)
        rank = self.rank(least_rank, most_rank)
        style = self.choice(("mixed",) * 7 + ("wide", "wide", "square", "ones")) if rank else "mixed"
        if style in ("square", "ones"):
            dims = [1 if style == "ones" else min(self.dim(zero=False), 4)] * rank
        else:
            dims = [min(self.dim(zero=zero), 3 if rank > 3 else 6) for _ in range(rank)]
        if style == "wide":
            dims[-self.integer(1, rank)] = self.choice(_WIDTHS)
        if rank and zero and self.empty and 0 not in dims:
            dims[self.integer(0, rank - 1)] = 0
        return tuple(dims)

    def stretchable(self, shape: Sequence[int]) -> tuple[int, ...]:
        """A shape that broadcasts to the given one."""
        if not self.chance(0.6):
            return tuple(shape)
        return tuple(1 if self.chance(0.35) else dim for dim in shape[self.integer(0, len(shape)) :])

    def broadcastable(self, shape: Sequence[int]) -> tuple[int, ...]:
        """A shape that broadcasts with the given one, and may enlarge it."""
        other = self.stretchable(shape)
        if not self.chance(0.25):
            return other
        other = tuple(self.dim() if own == 1 else dim for dim, own in zip(other, shape[len(shape) - len(other) :]))
        return (self.dim(), *other) if len(other) == len(shape) < 5 and self.chance() else other

    def spelled(self, axis: int, rank: int) -> int:
        """An axis, counted from the front or from the back."""
        return axis - rank if self.chance(0.4) else axis

    def axis(self, rank: int, *, negative: bool = True) -> int:
        axis = self.integer(0, rank - 1)
        return self.spelled(axis, rank) if negative else axis

    def axes(self, rank: int, least: int = 1, *, negative: bool = True) -> list[int]:
        """Distinct axes, in any order."""
        chosen = self.permutation(range(rank))[: self.integer(min(least, rank), rank)]
        return [self.spelled(axis, rank) if negative else axis for axis in chosen]
