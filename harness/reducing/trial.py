"""Asks one target, over and over, whether edited examples still fail the way that one did."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import TypeVar

from ...engine.example import Example
from ...oracles import wire
from ..baseline.failure import Failure
from ..judging.judge import Judge
from ..judging.symptom import Symptom
from ..judging.verdicts import PASSED, Judgement, Verdict
from ..judging.workers import threads_for

T = TypeVar("T")
RERUNS = 4
_LOOKAHEAD = 48
_EDITED_TIMEOUT_SHARE = 0.2


def _key(example: Example) -> int:
    return hash((example.serialized, wire.pack(example.steps)))


class Trial:
    def __init__(self, judge: Judge, original: Failure, *, is_picky: bool = False, is_narrow: bool = False) -> None:
        """A picky trial keeps a race frequent: an example with threads has to fail several times in a row.

        A narrow one has no eye for other failures. If the original's is an importer's, whatever is imported passes.
        """
        self._is_picky, self._is_narrow = is_picky, is_narrow
        self.judge, self.original = judge, original
        self.hanging = original.judgement.verdict == Verdict.TIMEOUT
        brief, full = judge.brief_timeout(original.target), judge.full_timeout(original.target)
        self._timeout = brief if self.hanging else max(brief, _EDITED_TIMEOUT_SHARE * full)
        self._tries, self._may_pack = 1, True
        # The stages of a reduction propose many of the same examples, and some targets take a tenth of a second.
        self._remembered: dict[int, Judgement] = {}

    @property
    def needs_optimizer(self) -> bool:
        return bool(self.judge.target(self.original.target).baseline) and not self.original.inherited

    def verdict(self, example: Example) -> Judgement:
        if not self.judge.scope.admits(example) and self.judge.scope.admits(self.original.example):
            return Judgement(Verdict.INCONCLUSIVE, "the target does not claim it")
        key = _key(example)
        if key not in self._remembered and self._ends_at_import and self._imports(example):
            self._remembered[key] = PASSED
        if key not in self._remembered:
            is_racy = threads_for(example) > 1 and not self.hanging
            needs_all = is_racy and self._is_picky and example is not self.original.example
            for _ in range(RERUNS if is_racy else self._tries):
                self._remembered[key] = self.judge.verdict(
                    self.original.target, example, self._timeout, again=True, reuse=self._tries == 1
                )
                if self._remembered[key].verdict.is_finding != needs_all:
                    break
        return self._remembered[key]

    def _imports(self, example: Example) -> bool | None:
        return self.judge.imports(self.original.target, [example])[0]

    @cached_property
    def _ends_at_import(self) -> bool:
        is_error = self.original.judgement.verdict == Verdict.ERROR
        return self._is_narrow and is_error and self._imports(self.original.example) is False

    @cached_property
    def in_full(self) -> "Trial":
        """One that runs every example to the end."""
        return Trial(self.judge, self.original) if self._ends_at_import else self

    def foresee(self, examples: Iterable[Example]) -> None:
        """Has a slow target answer in packs for examples that are about to be asked."""
        judge, name, own = self.judge, self.original.target, self.original.example
        is_steady = self._tries == 1 and self._may_pack
        # Any other failure would spoil its pack.
        if not (is_steady and judge.packs_for(name) and self.original.judgement.verdict.is_wrong_result):
            return
        unknown = [each for each in examples if _key(each) not in self._remembered and judge.scope.admits(each)]
        # The original goes along as a control: a failure that a pack changes has to be looked into alone.
        answers = judge.foresight(name).of([own, *unknown], judge.scope.max_nodes, packs_only=True).answers
        for example, answer in answers.items():
            judge.take_as_answer(name, example, answer)
            judgement = judge.verdict(name, example)
            if example is own and judgement.verdict != self.original.judgement.verdict:
                self._may_pack = False
                self._remembered.clear()
                break
            self._remembered[_key(example)] = judgement
        judge.forget()

    def ahead(self, pairs: Iterable[tuple[Example, T]]) -> Iterator[tuple[Example, T]]:
        """The same, foreseen in parts. For a caller that asks about most of them."""
        rest = iter(pairs)
        while part := list(islice(rest, _LOOKAHEAD)):
            self.foresee(example for example, _ in part)
            yield from part

    def recurs(self) -> bool:
        """Whether the original fails again. If it takes several runs, every later example gets as many."""
        for self._tries in (1, RERUNS):
            self._remembered.clear()
            if self.fails_alike(self.original.example):
                return True
        return False

    def passes(self, example: Example) -> bool:
        return self.verdict(example).verdict == Verdict.PASS

    def fails(self, example: Example) -> Failure | None:
        """In any way."""
        judgement = self.verdict(example)
        # An edit that takes far longer than the original was cut short, and says nothing.
        is_cut_short = judgement.verdict == Verdict.TIMEOUT and not self.hanging
        if judgement.verdict.is_finding and not is_cut_short:
            return Failure(self.original.target, example, judgement, self.original.inherited)
        return None

    def is_own(self, failure: Failure) -> bool:
        """What needed the optimizer must go on needing it."""
        return not (self.needs_optimizer and failure.examined(self.judge).inherited)

    def fails_alike(self, example: Example) -> Failure | None:
        return self._fails_with(example, self.original.symptom)

    def fails_in_any_output(self, example: Example) -> Failure | None:
        return self._fails_with(example, self.original.symptom.anywhere)

    def fails_however_mildly(self, example: Example) -> Failure | None:
        seen = self.original.symptom
        return self._fails_with(example, replace(seen, slight=seen.verdict == Verdict.VALUE, nan=False))

    def _fails_with(self, example: Example, sought: Symptom) -> Failure | None:
        """An error may grow, since plainer values often show it better. Nothing else may change."""
        failure = self.fails(example)
        alike = (each for each in (failure.facets if failure else ()) if each.symptom.covers(sought))
        return next(filter(self.is_own, alike), None)
