"""Gives verdicts on a batch of examples from the answers that came ahead, and asks again where those prove nothing."""

from ...engine.example import Example
from ...oracles.process import Answer
from ..baseline.failure import Failure
from ..baseline.known import Known
from ..judging.foresight import Foreseen
from ..judging.judge import Judge
from ..judging.verdicts import Judgement, Verdict
from ..triage.isolation import is_isolated


class Hearing:
    def __init__(self, judge: Judge, known: Known) -> None:
        self._judge, self._known = judge, known
        self.foreseen: dict[str, Foreseen] = {}
        """By target."""

    def in_hand(self, name: str, example: Example) -> Answer | None:
        return self.foreseen[name].answers.get(example) if name in self.foreseen else None

    def will_hang(self, name: str, example: Example) -> bool:
        """By a saved case. A large example may only be slow."""
        hanging = self._known.hanging_ops.get(name)
        is_suspect = hanging and example.is_small and frozenset(example.model.ops) in hanging
        return bool(is_suspect) and self._is_known(Failure(name, example, Judgement(Verdict.TIMEOUT)))

    def verdict(self, name: str, example: Example) -> Judgement:
        """An answer from a model that it shared is trusted only if it is right, or wrong in a way that is known."""
        judge = self._judge
        if answer := self.in_hand(name, example):
            judge.take_as_answer(name, example, answer)
            judgement, foreseen = judge.verdict(name, example), self.foreseen[name]
            is_final = not judgement.verdict.is_finding or foreseen.is_own(example)
            if is_final or self._is_known(Failure(name, example, judgement)):
                return judgement
            foreseen.doubt(example)
        timeout = judge.confirming_timeout(name) if self.will_hang(name, example) else None
        judgement = judge.verdict(name, example, timeout, again=bool(answer))
        if name in self.foreseen:
            judge.foresight(name).note(example, judge.answer(name, example))
        return judgement

    def _is_known(self, failure: Failure) -> bool:
        return is_isolated(self._judge, failure) and all(map(self._known.case_for, failure.facets))
