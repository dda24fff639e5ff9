"""Decides who answers for a failure: the target that showed it, the runtime below an optimizer, or the engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import onnx

from ...engine.errors import InvalidModel, UnsupportedModel
from ...engine.example import Example
from ...engine.ir.graph import ML_DOMAIN, Spelling
from ...engine.ir.proto import from_proto
from ...engine.numerics.tensor import Tensor
from ...engine.spelling import MODES, WRAPPERS
from ...oracles.emulation import is_emulators_fault
from ...oracles.process import Answer
from ...oracles.targets import BUILT_IN, WITNESSES, Target, parse
from .answers import against
from .compare import compare
from .observation import Observation
from .verdicts import PASSED, Judgement, Verdict
from .workers import Workers

ENGINE = "numpy"
"""The target that stands for opdiff's own kernels. It fails where independent oracles agree against it."""
_ALIKE_IN_ML = {"onnx", "onnxruntime"}
"""The reference follows onnxruntime in this domain, even where the text says otherwise."""
_LAST_WORDS = 3
_REFERENCE = "onnx-reference"


def witnesses_for(target: Target) -> list[str]:
    """Returns the target's baseline, if it has one, and the independent oracles."""
    return [name for name in dict.fromkeys([target.baseline_name, *WITNESSES]) if name]


def is_earlier_release(since: str, name: str) -> bool:
    """Whether `since` may excuse a target. A user's code may go by any name, but built-in runtimes must match."""
    products = {parse(each).plain_product for each in (since, name) if each}
    is_comparable = len(products) == 1 or not products <= BUILT_IN.keys()
    return since not in ("", name) and bool(parse(name).adapter) and is_comparable


def in_judging_order(names: Sequence[str]) -> list[str]:
    """Puts each target after those whose answers its verdict reuses."""
    return sorted(names, key=lambda name: (name == ENGINE, bool(parse(name).baseline)))


def with_stand_ins(names: Sequence[str]) -> list[str]:
    """Adds the targets on which these targets' failures are reduced: a port's original, and the engine's oracles."""
    originals = (target.baseline for target in map(parse, names) if target.is_port)
    return list(dict.fromkeys([*names, *originals, *(WITNESSES if ENGINE in names else ())]))


@dataclass(frozen=True)
class Blame:
    workers: Workers
    observe: Callable[[str, Example], Observation]
    call: Callable[[str, str, Example, int], Any]

    def assigned(self, own: Observation) -> Observation:
        """Returns an observation as it counts once the target's baseline has run the same example."""
        target = self.workers.target(own.target)
        if own.fails and target.emulated_cpu and self._is_emulators_fault(own):
            return replace(own, judgement=Judgement(Verdict.INCONCLUSIVE, f"QEMU fails: {own.judgement.detail}"))
        example = own.example
        spelling = example.model.spelling if own.verdict == Verdict.ERROR and example.written is None else Spelling(0)
        for wrappers in filter(None, dict.fromkeys([spelling & MODES, spelling & WRAPPERS])):
            # Observing the bare model records its own failure, which is the one to triage.
            bare = replace(example, model=replace(example.model, spelling=spelling & ~wrappers))
            if (verdict := self.observe(own.target, bare).verdict).is_finding or verdict == Verdict.UNSUPPORTED:
                return replace(own, judgement=Judgement(Verdict.UNSUPPORTED, f"the bare model is {verdict} too"))
        if not target.baseline:
            return own
        if target.only_rewrites:
            excuse = self._rewriters_excuse(own) if own.fails else ""
            return replace(own, judgement=Judgement(Verdict.INCONCLUSIVE, excuse)) if excuse else own
        if own.verdict == Verdict.UNSUPPORTED and not (target.is_port or own.example.undefined):
            # A runtime cannot lack what it runs with its optimizer off.
            error = Judgement(Verdict.ERROR, own.judgement.detail.removeprefix("NotImplementedError: "))
            is_lacking = self.observe(target.baseline_name, own.example).answer.failure
            return own if is_lacking else replace(own, judgement=error)
        return replace(own, inherited=True) if own.fails and self.inherited(own) else own

    def _is_emulators_fault(self, own: Observation) -> bool:
        """Whether QEMU itself died, or gets the same wrong values from a code base that is right natively."""
        target = self.workers.target(own.target)
        if own.verdict != Verdict.VALUE or target.plain_product == _REFERENCE:
            return is_emulators_fault(own.answer.message)
        if self.observe(_REFERENCE, own.example).verdict != Verdict.PASS:
            return False
        control = self.observe(f"{_REFERENCE}@{target.python}", own.example)
        return control.verdict == Verdict.VALUE and agree(own.example, own.answer, control.answer)

    def inherited(self, own: Observation) -> Observation | None:
        """Returns the failure of the runtime below an optimizer, if that is this very failure and no milder one."""
        target = self.workers.target(own.target)
        if not target.baseline or target.only_rewrites:
            return None
        below = self.observe(target.baseline_name, own.example)
        if target.is_port and own.verdict == below.verdict and not own.verdict.is_wrong_result:
            # Another platform has other signals, and its compiler spells functions' names in its own way.
            ours, theirs = (each.symptom.message.split()[-_LAST_WORDS:] for each in (own, below))
            return below if ours == theirs else None
        return next((each for each in below.facets if each.symptom.covers(own.symptom)), None)

    def _rewriters_excuse(self, own: Observation) -> str:
        """Returns why a rewriting tool is not to blame, unless the untouched model runs right or less wrong."""
        target = self.workers.target(own.target)
        before = self.observe(target.baseline_name, own.example).judgement
        has_run = before.verdict.is_wrong_result or before.verdict == Verdict.INCONCLUSIVE
        is_worse = own.verdict != Verdict.VALUE or (before.slight and not own.judgement.slight and not before.others)
        if not (
            before == PASSED or (has_run and own.verdict.is_fatal) or (before.verdict == Verdict.VALUE and is_worse)
        ):
            return f"the untouched model is {before.verdict} on {target.baseline}"
        if own.verdict != Verdict.ERROR and self._is_rewritten_right(own):
            return f"the rewritten model is right, and {target.baseline} fails on it"
        return ""

    def _is_rewritten_right(self, own: Observation) -> bool:
        """Whether the engine gets the right results from the rewritten model, and the runtime alone fails on it."""
        target, example = self.workers.target(own.target), own.example
        after = not example.undefined and self.call(own.target, "rewrite", example, own.judgement.step)
        try:
            model = from_proto(onnx.load_from_string(after)) if after else None
            if model is None or len(model.graph.outputs) != len(example.model.graph.outputs):
                return False
            steps = tuple({k: v for k, v in each.items() if k in model.graph.inputs} for each in example.steps)
            rewritten = Example(model, steps)
            exact = Answer([rewritten.expected(step) for step in range(len(steps))])
        except (InvalidModel, UnsupportedModel):
            return False
        is_right = not against(example, example.values, exact, target).verdict.is_finding
        return is_right and self.observe(target.baseline_name, rewritten).fails

    def engine(self, example: Example) -> Observation:
        """Judges the engine by what the oracles give."""
        if agreeing := self.dissenters(example):
            seen = self.observe(agreeing[0], example)
            detail = f"{' and '.join(agreeing)} agree against it: {seen.judgement.detail}"
            return Observation(ENGINE, example, replace(seen.judgement, detail=detail), seen.answer)
        if any(self._witnessed(witness, example) == Verdict.PASS for witness in WITNESSES):
            return Observation(ENGINE, example, PASSED)
        detail = "no oracle confirms it, and no two agree against it"
        return Observation(ENGINE, example, Judgement(Verdict.INCONCLUSIVE, detail))

    def blamed(self, own: Observation) -> tuple[str, list[str]]:
        """Returns the target that a reduced failure is a case against, and the agreeing oracles if it is the engine."""
        # A user's target has no code base: it may be a wrapper of any runtime, so it never witnesses.
        codebase = self.workers.target(own.target).codebase
        agreeing = self.dissenters(own.example, own.target) if own.verdict.is_wrong_result and codebase else []
        is_among_them = any(self.workers.target(each).codebase == codebase for each in agreeing)
        return (ENGINE, agreeing) if is_among_them else (own.target, [])

    def dissenters(self, example: Example, accuser: str = "") -> list[str]:
        """Returns two independent oracles that give the same wrong result, unless a witness sides with the engine."""
        wrong = []
        for name in dict.fromkeys([accuser, *WITNESSES] if accuser else WITNESSES):
            verdict = self._witnessed(name, example)
            if verdict == Verdict.PASS:
                return []
            if verdict.is_wrong_result:
                wrong.append(name)
        for pair in combinations(wrong, 2):
            codebases = {self.workers.target(name).codebase for name in pair}
            independent = len(codebases) > 1 and not (ML_DOMAIN in example.model.opsets and codebases == _ALIKE_IN_ML)
            if independent and agree(example, *(self.observe(name, example).answer for name in pair)):
                return list(pair)
        return []

    def _witnessed(self, name: str, example: Example) -> Verdict:
        return Verdict.INCONCLUSIVE if self.workers.is_too_large(name, example) else self.observe(name, example).verdict


def agree(example: Example, first: Answer, second: Answer) -> bool:
    """Whether two answers are within twice the radius of each other."""
    for values, ours, theirs in zip(example.values, first.outputs, second.outputs):
        for name, one, other in zip(example.model.graph.outputs, ours, theirs):
            expected = values[name]
            if not isinstance(expected, Tensor) or not isinstance(one, np.ndarray):
                return False
            radius = expected.final_radius if one.shape == expected.shape else None
            if radius is not None:
                # Two answers outside a set agree only if they are the same.
                is_in_set = expected.answers.judged.reshape(one.shape) if expected.answers else False
                radius = np.where(is_in_set, 0, 2 * radius)
            if compare(Tensor(one, one.dtype, radius), other).verdict.is_finding:
                return False
    return True
