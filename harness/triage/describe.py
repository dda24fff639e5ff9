"""Turns a failure into a case: as it came, or reduced and with what the other oracles say."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ...engine.example import Example
from ...engine.ir.functions import inlined
from ...engine.ir.graph import bare
from ...engine.numerics.tensor import to_plain
from ...generators.seeded import Origin
from ...oracles import wire
from ...oracles.emulation import cpu_of
from ..baseline.case import REWRITTEN_FILE, Case, Stage, TargetResult, Worst, case_name
from ..baseline.repro import as_text, case_files, standalone_script
from ..baseline.signature import Signature
from ..baseline.site import Site
from ..judging.blame import agree
from ..judging.observation import Observation
from ..judging.runner import Runner
from ..judging.verdicts import Verdict
from ..judging.workers import Workers
from ..text import value_text
from .causes import Unsaved
from .classify import classified
from .locate import Locator

_LONGEST_DETAIL = 2000


def pending(workers: Workers, failure: Observation, stage: Stage, origin: Origin | None = None) -> Unsaved:
    """Returns a failure as it came. No target is asked, so nothing can come between a failure and its record."""
    example, signature = failure.example, Signature.of(failure)
    name = case_name(failure.target, signature, example.serialized + wire.pack(example.steps))
    case = _case(workers, failure, signature, name=name, stage=stage)
    return Unsaved(case, case_files(example, failure.answer.history), failure, origin)


def unreduced(workers: Workers, failure: Observation, **fields: Any) -> Unsaved:
    """Returns the final case of a failure that cannot be triaged."""
    case = _case(workers, failure, Signature.of(failure), stage=Stage.UNREDUCED, **fields)
    return Unsaved(case, case_files(failure.example), failure)


def witnessed(
    runner: Runner,
    failure: Observation,
    signature: Signature,
    others: Sequence[str],
    history: Sequence[bytes] = (),
    **fields: Any,
) -> Unsaved:
    """Returns a final case with its site and its witnesses. `others` are the targets to ask."""
    workers, name, example = runner.workers, failure.target, failure.example
    asked = dict.fromkeys(others)
    workers.launch(asked)
    able = (each for each in asked if workers.target(each).adapter and not workers.is_too_large(each, example))
    witnesses = [runner.observe(each, example) for each in able if each != name]
    blamed, agreeing = runner.blame.blamed(failure)
    case = _case(workers, failure, signature, witnesses, blamed, agreeing=agreeing, **fields)
    site, files = described(runner, failure, history, is_flaky=case.flaky)
    return Unsaved(classified(runner, failure, replace(case, site=site)), files, failure)


def described(
    runner: Runner, failure: Observation, history: Sequence[bytes], is_flaky: bool
) -> tuple[Site, dict[str, bytes | Path]]:
    """Returns a case's site and its files."""
    name, example, target = failure.target, failure.example, runner.workers.target(failure.target)
    if history:
        # What came before may only have changed how it fails.
        runner.restart(name)
        if (alone := runner.run(name, example)).verdict != failure.verdict:
            return Site(Locator(runner, failure, history=history).frames), case_files(example, history)
        failure = alone
    if not target.adapter:
        return Site(), case_files(example)
    locator, can_tell = Locator(runner, failure, is_flaky), failure.verdict != Verdict.TIMEOUT
    source = (can_tell and runner.call(name, "source", example, failure.judgement.step)) or ""
    script = ""
    if source or not target.keeps_functions:
        needs_bytes = can_tell and not (is_flaky or source) and _needs_bytes(runner, failure)
        script = standalone_script(runner, failure, is_flaky=is_flaky, needs_bytes=needs_bytes, source=source)
    rewritten = {REWRITTEN_FILE: locator.rewritten} if locator.rewritten else {}
    return locator.site, case_files(example, history, script) | rewritten


def _needs_bytes(runner: Runner, failure: Observation) -> bool:
    """Whether the failure needs model.onnx. Parsed text has typed constants, which other code reads."""
    example, parsed = failure.example, as_text(failure.example.serialized)[1]
    if not parsed:
        return True
    twin = Example(inlined(example.model), example.steps, example.undefined, example.values, parsed)
    return runner.run(failure.target, twin).verdict != failure.verdict


def _result(workers: Workers, seen: Observation, failure: Observation) -> TargetResult:
    version = workers.version(seen.target)
    result = TargetResult(version=version, verdict=seen.verdict, detail=seen.judgement.detail[:300])
    if seen is not failure and seen.verdict.is_wrong_result and failure.verdict.is_wrong_result:
        result["same"] = agree(failure.example, failure.answer, seen.answer)
    return result


def _case(
    workers: Workers,
    failure: Observation,
    signature: Signature,
    witnesses: Sequence[Observation] = (),
    blamed: str = "",
    name: str = "",
    **fields: Any,
) -> Case:
    example, blamed = failure.example, blamed or failure.target
    return Case(
        name or case_name(blamed, signature),
        blamed,
        workers.version(blamed),
        signature,
        list(dict.fromkeys(map(bare, example.model.ops))),
        failure.judgement.detail[:_LONGEST_DETAIL],
        beside=tuple(each.symptom for each in failure.facets if not signature.covers(each.symptom)),
        answers={each.target: _result(workers, each, failure) for each in (failure, *witnesses)},
        site=Site(tuple(failure.answer.frames)),
        worst=Worst() if example.undefined else _worst(failure),
        undefined=example.undefined,
        cpu=cpu_of(failure.target),
        found=datetime.now(UTC).date().isoformat(),
        **fields,
    )


def _worst(failure: Observation) -> Worst:
    example, judgement = failure.example, failure.judgement
    outputs, step = list(example.model.graph.outputs), judgement.step
    output = judgement.output or outputs[0]
    shown = Worst(output=output, step=step, expected=value_text(to_plain(example.values[step][output])))
    for results in failure.answer.outputs[step : step + 1] if judgement.output else ():
        shown["actual"] = value_text(results[outputs.index(output)])
    return shown
