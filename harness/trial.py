"""Asks one target, over and over, whether edited examples still fail the way that one did."""

import numpy as np

from ..engine.errors import InvalidModel, UnsupportedModel
from ..engine.evaluate import evaluate_node
from ..engine.example import Example
from ..engine.numerics.tensor import Tensor
from ..oracles import wire
from .compare import Judgement, Verdict
from .judge import Judge
from .reducer.search import Failure

RERUNS = 4
_EDITED_TIMEOUT_SHARE = 0.2


class Trial:
    def __init__(self, judge: Judge, name: str, original: Failure) -> None:
        self._judge, self._name, self._original = judge, name, original
        self.hanging = original.judgement.verdict == Verdict.TIMEOUT
        brief, full = judge.brief_timeout(name), judge.timeout * judge.target(name).patience
        self._timeout = brief if self.hanging else max(brief, _EDITED_TIMEOUT_SHARE * full)
        self._tries = 1
        self._baseline = ""
        # The stages of a reduction propose many of the same examples, and some targets take a tenth of a second.
        self._remembered: dict[int, Judgement] = {}

    @property
    def is_steady(self) -> bool:
        return self._tries == 1

    def _verdict(self, example: Example) -> Judgement:
        key = hash((example.serialized, wire.pack(example.steps)))
        if key not in self._remembered:
            for _ in range(self._tries):
                self._remembered[key] = self._judge.verdict(
                    self._name, example, self._timeout, again=True, reuse=self.is_steady
                )
                if self._remembered[key].verdict.is_finding:
                    break
        return self._remembered[key]

    @property
    def needs_optimizer(self) -> bool:
        return bool(self._baseline)

    def ask_baseline(self) -> None:
        baseline = self._judge.target(self._name).baseline_name
        if baseline and not self._judge.verdict(baseline, self._original.example).verdict.is_finding:
            self._baseline = baseline

    def is_own(self, example: Example) -> bool:
        """What needed the optimizer must go on needing it."""
        return not self._baseline or not self._judge.verdict(self._baseline, example).verdict.is_finding

    def recurs(self) -> bool:
        """Whether the original fails again. If it takes several runs, every later example gets as many."""
        self.ask_baseline()
        for self._tries in (1, RERUNS):
            self._remembered.clear()
            if self.fails_alike(self._original.example):
                return True
        return False

    def passes(self, example: Example) -> bool:
        return self._verdict(example).verdict == Verdict.PASS

    def fails(self, example: Example) -> Judgement | None:
        """In any way."""
        judgement = self._verdict(example)
        # An edit that takes far longer than the original was cut short, and says nothing.
        is_cut_short = judgement.verdict == Verdict.TIMEOUT and not self.hanging
        return judgement if judgement.verdict.is_finding and not is_cut_short else None

    def explains(self, example: Example) -> Judgement | None:
        """For a part of the original: it fails alike, or gives a wrong result that accounts for the original's."""
        judgement = self.fails(example)
        if judgement is None or Failure(example, judgement).symptom[:2] == self._original.symptom[:2]:
            return judgement
        if not judgement.output:
            return None
        return judgement if self._original.judgement.output or self._invalidates(example, judgement) else None

    def _invalidates(self, part: Example, judgement: Judgement) -> bool:
        """Whether the part's wrong result makes the rest of the original invalid, so that refusing that is right."""
        whole = self._original.example
        results = (
            self._judge.answer(self._name, part).outputs[judgement.step :]
            if self._judge.target(self._name).adapter
            else []
        )
        actual = dict(zip(part.model.graph.outputs, results[0])).get(judgement.output) if results else None
        if not isinstance(actual, np.ndarray):
            return True
        scope = dict(whole.values[self._original.judgement.step])
        try:
            for node in whole.model.graph.nodes:
                scope.update(zip(node.outputs, evaluate_node(node, whole.model, scope)))
                if judgement.output in node.outputs:
                    scope[judgement.output] = Tensor.of(actual)
        except (InvalidModel, UnsupportedModel):
            return True
        return False

    def fails_alike(self, example: Example) -> Judgement | None:
        judgement = self.fails(example)
        if judgement is None:
            return None
        # A gross error must stay gross, lest the case be taken for a matter of accuracy.
        if not Failure(example, judgement).symptom.covers(self._original.symptom):
            return None
        return judgement if self.is_own(example) else None
