"""Gives a target's verdict on an example."""

from functools import cached_property

from ...engine.example import Example
from ...generators.scope import Scope
from . import blame
from .answers import judge_answer
from .claims import judge_inference
from .foresight import Foresight
from .verdicts import Judgement, Verdict
from .workers import Workers


class Judge(Workers):
    scope = Scope()
    """What the targets claim. No edit of a failure leads beyond it."""
    is_timed = False
    """Whether what is done may depend on timing, as packs do. Otherwise a run must be repeatable."""

    @cached_property
    def _foresights(self) -> dict[str, Foresight]:
        return {}

    def foresight(self, name: str) -> Foresight:
        if name not in self._foresights:
            self._foresights[name] = Foresight(self, name)
        return self._foresights[name]

    def packs_for(self, name: str) -> bool:
        return self.is_timed and self.foresight(name).is_slow

    def verdict(
        self, name: str, example: Example, timeout: float | None = None, *, again: bool = False, reuse: bool = False
    ) -> Judgement:
        """End to end, on the model as it stands."""
        target = self.target(name)
        if not target.adapter:
            if example.undefined:
                return Judgement(Verdict.INCONCLUSIVE, "no result is defined")
            return judge_inference(example) if target.infers else blame.on_engine(self, example)
        judgement = judge_answer(example, self.answer(name, example, timeout, again=again, reuse=reuse), target)
        if judgement.verdict.is_finding and target.only_rewrites:
            return blame.on_rewriter(self, name, example, judgement)
        return blame.on_optimizer(self, name, example, judgement) if target.baseline else judgement
