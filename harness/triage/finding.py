"""Turns a failure into a case: as it came, or reduced and with what the other oracles say."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from ...engine.example import Example
from ...engine.ir.graph import bare
from ...engine.numerics.tensor import to_plain
from ...oracles import wire
from ..baseline.case import Case, Said, Worst, case_name
from ..baseline.failure import Failure
from ..baseline.script import case_files
from ..baseline.signature import Signature
from ..baseline.standing import cpu_features
from ..judging import blame
from ..judging.judge import Judge
from ..judging.verdicts import Judgement
from ..text import value_text
from .causes import Finding, Origin

_LONGEST_DETAIL = 2000


def pending(judge: Judge, failure: Failure, origin: Origin | None = None, *, isolated: bool = False) -> Finding:
    """It asks no target anything, so nothing can come between a failure and its record."""
    example, signature = failure.example, Signature.of(failure.symptom, failure.profile)
    name = case_name(failure.target, signature, example.serialized + wire.pack(example.steps))
    case = _case(judge, name, failure.target, failure, signature, {}, pending=True, minimal=False)
    return Finding(case, _files(judge, failure, failure.judgement.answer.history), failure, origin, isolated)


def unreduced(judge: Judge, failure: Failure) -> Finding:
    """The last resort, where looking into a failure fails."""
    signature = Signature.of(failure.symptom, failure.profile)
    case = _case(judge, case_name(failure.target, signature), failure.target, failure, signature, {}, minimal=False)
    return Finding(case, _files(judge, failure, ()), failure)


def witnessed(
    judge: Judge,
    failure: Failure,
    signature: Signature,
    others: Sequence[str],
    history: Sequence[bytes] = (),
    **notes: Any,
) -> Finding:
    """`others` are further targets to ask. `notes` are fields of the case."""
    name, example = failure.target, failure.example
    asked = dict.fromkeys([*others, *blame.witnesses_for(judge.target(name))])
    judge.launch(asked)
    able = (each for each in asked if judge.target(each).adapter and not judge.is_too_large(each, example))
    answers = {each: judge.verdict(each, example) for each in able if each != name}
    blamed, agreeing = blame.blamed(judge, name, example, failure.judgement)
    case = _case(judge, case_name(blamed, signature), blamed, failure, signature, answers, agreeing=agreeing, **notes)
    return Finding(case, _files(judge, failure, history), failure)


def _files(judge: Judge, failure: Failure, history: Sequence[bytes]) -> dict[str, bytes]:
    return case_files(failure.example, judge.target(failure.target), judge.timeout, history, failure.judgement)


def _case(
    judge: Judge,
    name: str,
    blamed: str,
    failure: Failure,
    signature: Signature,
    answers: dict[str, Judgement],
    **notes: Any,
) -> Case:
    example, judgement = failure.example, failure.judgement
    return Case(
        name,
        blamed,
        judge.version(blamed),
        signature,
        list(dict.fromkeys(map(bare, example.model.ops))),
        judgement.detail[:_LONGEST_DETAIL],
        beside=tuple(each.symptom for each in failure.facets if not signature.covers(each.symptom)),
        answers={
            each: Said(version=judge.version(each), verdict=said.verdict, detail=said.detail[:300])
            for each, said in ({failure.target: judgement} | answers).items()
        },
        worst=Worst() if example.undefined else _worst(example, judgement),
        undefined=example.undefined,
        cpu=cpu_features(),
        found=datetime.now(UTC).date().isoformat(),
        **notes,
    )


def _worst(example: Example, judgement: Judgement) -> Worst:
    outputs, step = list(example.model.graph.outputs), judgement.step
    output = judgement.output or outputs[0]
    shown = Worst(output=output, step=step, expected=value_text(to_plain(example.values[step][output])))
    for results in judgement.answer.outputs[step : step + 1] if judgement.output else ():
        shown["actual"] = value_text(results[outputs.index(output)])
    return shown
