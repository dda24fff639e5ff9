"""Turns a failure into a case: as it came, or reduced and with what the other oracles say."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ...engine.example import Example
from ...engine.ir.graph import bare
from ...engine.numerics.tensor import to_plain
from ...generators.seeded import Origin
from ...oracles import wire
from ..baseline.case import REWRITTEN_FILE, Case, Said, Worst, case_name
from ..baseline.failure import Failure
from ..baseline.known import Known
from ..baseline.script import as_text, case_files, standalone_script
from ..baseline.signature import Signature
from ..baseline.site import Site
from ..baseline.standing import cpu_features
from ..baseline.traits import Profile, Trait
from ..judging import blame
from ..judging.judge import Judge
from ..judging.verdicts import Judgement, Verdict
from ..text import value_text
from .causes import Finding, Hit
from .locating import frames_of, rewritten, site_of

_LONGEST_DETAIL = 2000


def pending(judge: Judge, failure: Failure, origin: Origin | None = None, *, isolated: bool = False) -> Finding:
    """It asks no target anything, so nothing can come between a failure and its record."""
    example, signature = failure.example, Signature.of(failure.symptom, failure.profile)
    name = case_name(failure.target, signature, example.serialized + wire.pack(example.steps))
    case = _case(judge, name, failure.target, failure, signature, {}, pending=True, minimal=False)
    return Finding(case, case_files(example, failure.judgement.answer.history), failure, origin, isolated)


def unreduced(judge: Judge, failure: Failure) -> Finding:
    """The last resort, where looking into a failure fails."""
    signature = Signature.of(failure.symptom, failure.profile)
    case = _case(judge, case_name(failure.target, signature), failure.target, failure, signature, {}, minimal=False)
    return Finding(case, case_files(failure.example), failure)


def measured(judge: Judge, failure: Failure, known: Known) -> Hit | Finding:
    """Of a model that is too large to reduce, or that fails only by its sensitivity. The case stands for it alone."""
    example, model = failure.example, failure.example.model
    identity = hashlib.sha256(repr([(node.op, node.inputs) for node in model.graph.nodes]).encode()).hexdigest()[:12]
    failure.__dict__["profile"] = Profile(
        frozenset(model.ops), frozenset([Trait(f"the model {identity}")]), frozenset()
    )
    if case := known.case_for(failure):
        return Hit(case, failure.target)
    signature = Signature.of(failure.symptom, failure.profile)
    notes: dict[str, Any] = {"minimal": False, "measured": True}
    case = replace(_case(judge, case_name(failure.target, signature), failure.target, failure, signature, {}), **notes)
    return Finding(replace(case, site=site_of(judge, failure, b"", is_flaky=False)), case_files(example), failure)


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
    site, files = described(judge, failure, history, is_flaky=case.flaky)
    return Finding(replace(case, site=site), files, failure)


def described(
    judge: Judge, failure: Failure, history: Sequence[bytes], is_flaky: bool
) -> tuple[Site, dict[str, bytes | Path]]:
    """A case's site, and its files."""
    name, example = failure.target, failure.example
    if history:
        # What came before may only have changed how it fails.
        judge.restart(name)
        alone = judge.verdict(name, example, again=True)
        failure = replace(failure, judgement=alone) if alone.verdict == failure.judgement.verdict else failure
    if (history and failure.judgement is not alone) or not judge.target(name).adapter:
        return Site(frames_of(judge, failure, 1, history)), case_files(example, history)
    after = rewritten(judge, failure)
    site = site_of(judge, failure, after, is_flaky)
    feeds, can_tell = example.steps[failure.judgement.step], failure.judgement.verdict != Verdict.TIMEOUT
    source = judge.call(name, "source", judge.bytes_for(name, example), feeds) if can_tell else None
    script = ""
    if source or not judge.target(name).keeps_functions:
        needs_bytes = can_tell and not (is_flaky or source) and _needs_bytes(judge, failure)
        script = standalone_script(judge, failure, is_flaky=is_flaky, needs_bytes=needs_bytes, source=source or "")
    return site, case_files(example, history, script) | ({REWRITTEN_FILE: after} if after else {})


def _needs_bytes(judge: Judge, failure: Failure) -> bool:
    """The parser stores constants in typed fields, which a runtime reads with other code than raw bytes."""
    example, parsed = failure.example, as_text(failure.example.serialized)[1]
    if not parsed:
        return True
    twin = Example(example.model, example.steps, example.undefined)
    twin.__dict__.update(values=example.values, serialized=parsed.SerializeToString())
    return judge.verdict(failure.target, twin).verdict != failure.judgement.verdict


def _said(judge: Judge, name: str, said: Judgement, failure: Failure) -> Said:
    own, shown = failure.judgement, Said(version=judge.version(name), verdict=said.verdict, detail=said.detail[:300])
    if said is not own and said.verdict.is_wrong_result and own.verdict.is_wrong_result:
        shown["same"] = blame.agree(failure.example, own.answer, said.answer)
    return shown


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
            each: _said(judge, each, said, failure) for each, said in ({failure.target: judgement} | answers).items()
        },
        site=Site(tuple(judgement.answer.frames)),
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
