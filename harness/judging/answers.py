"""Compares a target's answer with the engine's values."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...engine.errors import InvalidModel
from ...engine.example import Example
from ...engine.numerics.tensor import Tensor, Value
from ...engine.shortcuts import shortcuts
from ...oracles.documented import arithmetic_of
from ...oracles.process import Answer
from ...oracles.targets import Target
from .compare import compare
from .inferred_shapes import compare_claim
from .verdicts import PASSED, Judgement, Verdict, overall


def judge_answer(example: Example, answer: Answer, target: Target) -> Judgement:
    judgement = against(example, example.values, answer, target)
    if judgement.verdict == Verdict.VALUE:
        for words, values in shortcuts(example, declared := arithmetic_of(target)):
            with suppress(InvalidModel):
                verdict = against(example, values, answer, target).verdict
                if words in declared and not verdict.is_finding:
                    return replace(_with_shortcut(judgement, words), nan=False, look=frozenset())
                if verdict == Verdict.PASS:
                    named = [_with_shortcut(each, words) for each in (judgement, *judgement.others)]
                    return overall(named)
    return judgement


def _with_shortcut(judgement: Judgement, words: str) -> Judgement:
    return replace(judgement, detail=f"{judgement.detail}, {words}", shortcut=words, others=())


def against(example: Example, expected: Iterable[dict[str, Value]], answer: Answer, target: Target) -> Judgement:
    """Judges an answer by the given values, one table for each step."""
    if example.undefined and answer.failure in ("", "error"):
        return PASSED
    if answer.failure:
        return Judgement(Verdict(answer.failure), answer.message, step=answer.step)
    names = example.model.graph.outputs
    judgements = []
    for step, (values, outputs) in enumerate(zip(expected, answer.outputs)):
        if len(outputs) != len(names):
            detail = f"expected {len(names)} outputs, got {len(outputs)}"
            return Judgement(Verdict.SHAPE, detail, step=step)
        for name, output in zip(names, outputs):
            judgement = (compare_claim if target.infers else compare)(values[name], output)
            if judgement.verdict.is_finding:
                # A NaN that the model has anyway, and that lands in the wrong place, is no worse than any number there.
                nan = judgement.nan and all(
                    np.isfinite(x.value).all() for x in values.values() if isinstance(x, Tensor) and x.is_float
                )
                judgement = replace(judgement, output=name, step=step, nan=nan, others=())
            judgements.append(judgement)
    return overall(judgements)
