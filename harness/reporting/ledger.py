"""Which cases account for each failing verdict. Every one stands in exactly one row, so the outcomes add up."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import TypeAlias

from ..baseline.case import Outcome

Row: TypeAlias = tuple[str, str, list[str], int]
"""A target, a verdict, the folders of its causes, and how often that came."""
SHARED = "since"
"""Stands among the causes for the earlier release that fails so too."""


class Ledger:
    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self._counts: Counter[tuple[str, str, frozenset[str]]] = Counter()
        for row in rows:
            self.add(*row)

    @property
    def rows(self) -> list[Row]:
        return [(target, verdict, sorted(cases), count) for (target, verdict, cases), count in self._counts.items()]

    def add(self, target: str, verdict: str, cases: Iterable[str], count: int = 1) -> None:
        self._counts[target, verdict, frozenset(cases)] += count

    def replace(self, case: str, successors: Collection[str]) -> list[Row]:
        """Returns the rows that are left with no cause, and so dropped."""
        dropped: list[Row] = []
        for target, verdict, cases in [key for key in self._counts if case in key[2]]:
            count, rest = self._counts.pop((target, verdict, cases)), [*(cases - {case}), *successors]
            if rest:
                self.add(target, verdict, rest, count)
            else:
                dropped.append((target, verdict, [], count))
        return dropped

    def shared(self, target: str) -> int:
        return sum(count for (name, _, cases), count in self._counts.items() if name == target and cases == {SHARED})

    def outcomes(self, target: str, of_case: Mapping[str, Outcome]) -> dict[Outcome, int]:
        """Counts a target's failures by outcome. Whatever no case accounts for is pending."""
        counts, order = dict.fromkeys(Outcome, 0), list(Outcome)
        for (name, _, cases), count in self._counts.items():
            if name == target:
                outcomes = (Outcome.KNOWN if case == SHARED else of_case.get(case, Outcome.PENDING) for case in cases)
                counts[max(outcomes, key=order.index, default=Outcome.PENDING)] += count
        return counts
