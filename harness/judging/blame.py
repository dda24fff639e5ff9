"""Who answers for a failure: the target that showed it, the runtime below an optimizer, or the engine."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import onnx

from ...engine.errors import InvalidModel, UnsupportedModel
from ...engine.example import Example
from ...engine.ir.graph import ML_DOMAIN
from ...engine.ir.proto import from_proto
from ...engine.numerics.tensor import Tensor
from ...oracles.process import Answer
from ...oracles.targets import WITNESSES, Target, parse
from .answers import against, judge_answer
from .compare import compare
from .symptom import symptom
from .verdicts import PASSED, Judgement, Verdict
from .workers import Workers

ENGINE = "numpy"
_TELLING_WORDS = 3
_ALIKE_IN_ML = {"onnx", "onnxruntime"}
"""The reference follows onnxruntime in this domain, even where the text says otherwise."""
"""The target that stands for opdiff's own kernels. It fails where independent oracles agree against it."""


def witnesses_for(target: Target) -> list[str]:
    """A baseline, and the independent oracles."""
    return [name for name in dict.fromkeys([target.baseline_name, *WITNESSES]) if name]


def in_judging_order(names: Sequence[str]) -> list[str]:
    """The engine's verdict reuses the oracles' answers, so it comes last."""
    return sorted(names, key=lambda name: name == ENGINE)


def with_stand_ins(names: Sequence[str]) -> list[str]:
    """The targets whose cases a run must know. The engine's failures are looked into on an oracle that disputes it."""
    originals = (target.baseline for target in map(parse, names) if target.is_port)
    return list(dict.fromkeys([*names, *originals, *(WITNESSES if ENGINE in names else ())]))


def _judged(workers: Workers, name: str, example: Example) -> Judgement:
    return judge_answer(example, workers.answer(name, example), workers.target(name))


def _witnessed(workers: Workers, name: str, example: Example) -> Verdict:
    return Verdict.INCONCLUSIVE if workers.is_too_large(name, example) else _judged(workers, name, example).verdict


def on_engine(workers: Workers, example: Example) -> Judgement:
    if agreeing := dissenters(workers, example):
        judgement = _judged(workers, agreeing[0], example)
        return replace(judgement, detail=f"{' and '.join(agreeing)} agree against it: {judgement.detail}")
    if any(_witnessed(workers, witness, example) == Verdict.PASS for witness in WITNESSES):
        return PASSED
    return Judgement(Verdict.INCONCLUSIVE, "no oracle confirms it, and no two agree against it")


def on_rewriter(workers: Workers, name: str, example: Example, own: Judgement) -> Judgement:
    """A tool that only rewrites fails where the untouched model runs right, or where it makes things worse."""
    target = workers.target(name)
    untouched = _judged(workers, target.baseline_name, example)
    ran = untouched.verdict.is_wrong_result or untouched.verdict == Verdict.INCONCLUSIVE
    is_worse = own.verdict != Verdict.VALUE or (untouched.slight and not own.slight and not untouched.others)
    if not (untouched == PASSED or (ran and own.verdict.is_fatal) or (untouched.verdict == Verdict.VALUE and is_worse)):
        return Judgement(Verdict.INCONCLUSIVE, f"the untouched model is {untouched.verdict} on {target.baseline}")
    if own.verdict != Verdict.ERROR and _is_rewritten_right(workers, name, example, own):
        return Judgement(Verdict.INCONCLUSIVE, f"the rewritten model is right, and {target.baseline} fails on it")
    return own


def _is_rewritten_right(workers: Workers, name: str, example: Example, own: Judgement) -> bool:
    """Whether the engine gets the right results from it, and what the runtime gave is wrong for it too."""
    target = workers.target(name)
    after = not example.undefined and workers.call(name, "rewrite", example.serialized, example.steps[own.step])
    try:
        model = from_proto(onnx.load_from_string(after)) if after else None
        if model is None or len(model.graph.outputs) != len(example.model.graph.outputs):
            return False
        other = Example(
            model, tuple({k: v for k, v in each.items() if k in model.graph.inputs} for each in example.steps)
        )
        exact = Answer([other.expected(step) for step in range(len(other.steps))])
    except (InvalidModel, UnsupportedModel):
        return False
    is_right = not against(example, example.values, exact, target).verdict.is_finding
    return is_right and against(other, other.values, own.answer, target).verdict.is_finding


def on_optimizer(workers: Workers, name: str, example: Example, own: Judgement) -> Judgement:
    """A runtime cannot lack what it runs with its optimizer off."""
    target = workers.target(name)
    if own.verdict == Verdict.UNSUPPORTED and not (target.only_rewrites or target.is_port or example.undefined):
        error = replace(own, verdict=Verdict.ERROR, detail=own.detail.removeprefix("NotImplementedError: "))
        return own if workers.answer(target.baseline_name, example).failure else error
    return own


def inherited(workers: Workers, name: str, example: Example, own: Judgement) -> Judgement | None:
    """The failure of the runtime below an optimizer, if that is this very failure and no milder one."""
    target = workers.target(name)
    if not target.baseline or target.only_rewrites:
        return None
    below, seen = _judged(workers, target.baseline_name, example), symptom(own, example)
    if target.is_port and own.verdict == below.verdict and not own.verdict.is_wrong_result:
        # Another platform has other signals, and its compiler spells functions' names in its own way.
        ends = [each.message.split()[-_TELLING_WORDS:] for each in (seen, symptom(below, example))]
        return below if own.verdict != Verdict.ERROR or ends[0] == ends[1] else None
    return next((each for each in (below, *below.others) if symptom(each, example).covers(seen)), None)


def blamed(workers: Workers, name: str, example: Example, own: Judgement) -> tuple[str, list[str]]:
    """The target that a reduced failure is a case against, and the oracles that agree if that is the engine."""
    # A user's target has no code base: it may be a wrapper of any runtime, so it never witnesses.
    codebase = workers.target(name).codebase
    agreeing = dissenters(workers, example, name) if own.verdict.is_wrong_result and codebase else []
    return (ENGINE, agreeing) if any(workers.target(each).codebase == codebase for each in agreeing) else (name, [])


def dissenters(workers: Workers, example: Example, accuser: str = "") -> list[str]:
    """Two independent oracles that give the same wrong result, provided that no witness sides with the engine."""
    wrong = []
    for name in dict.fromkeys([accuser, *WITNESSES] if accuser else WITNESSES):
        verdict = _witnessed(workers, name, example)
        if verdict == Verdict.PASS:
            return []
        if verdict.is_wrong_result:
            wrong.append(name)
    for first, second in combinations(wrong, 2):
        codebases = {workers.target(first).codebase, workers.target(second).codebase}
        independent = len(codebases) > 1 and not (ML_DOMAIN in example.model.opsets and codebases == _ALIKE_IN_ML)
        if independent and agree(example, workers.answer(first, example), workers.answer(second, example)):
            return [first, second]
    return []


def agree(example: Example, first: Answer, second: Answer) -> bool:
    for values, ours, theirs in zip(example.values, first.outputs, second.outputs):
        for name, one, other in zip(example.model.graph.outputs, ours, theirs):
            expected = values[name]
            if not isinstance(expected, Tensor) or not isinstance(one, np.ndarray):
                return False
            radius = expected.final_radius if one.shape == expected.shape else None
            if radius is not None:
                # Two answers outside a set agree only if they are the same.
                radius = np.where(
                    expected.answers.judged.reshape(one.shape) if expected.answers else False, 0, 2 * radius
                )
            if compare(Tensor(one, one.dtype, radius), other).verdict.is_finding:
                return False
    return True
