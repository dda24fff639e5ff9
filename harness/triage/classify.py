"""Finds out whether a failure is documented behaviour, or the fault of onnx's own function body."""

from dataclasses import replace

from ...engine.errors import InvalidModel, UnsupportedModel
from ...engine.example import Example
from ...engine.ir.proto import from_proto
from ...oracles.documented import switches_of
from ...oracles.function_bodies import written_out
from ..baseline.case import Case
from ..judging.answers import against
from ..judging.blame import agree
from ..judging.observation import Observation
from ..judging.runner import Runner
from ..judging.verdicts import Verdict


def classified(runner: Runner, failure: Observation, case: Case) -> Case:
    if failure.verdict.is_fatal or case.flaky or not runner.workers.target(failure.target).codebase:
        return case
    return replace(case, documented=_documented(runner, failure, case), in_body=_is_in_body(runner, failure))


def _documented(runner: Runner, failure: Observation, case: Case) -> str:
    """Returns the switch that cures wrong values, or whose documentation names what they need."""
    hazards = {"", *(each.value for each in case.signature.triggers[0] if each.name == "hazard")}
    for switch in switches_of(runner.workers.target(failure.target)) if failure.verdict == Verdict.VALUE else ():
        if switch.hazard in hazards:
            if runner.trial(failure.target, failure.example, switch.options).verdict == Verdict.PASS:
                return f"{switch.key}={switch.value} cures it"
            if switch.hazard:
                return f"the documentation of {switch.key} warns of it"
    return ""


def _is_in_body(runner: Runner, failure: Observation) -> bool:
    """Whether the target fails alike on the node's function body, and does there what the body's own nodes say."""
    example, target = failure.example, runner.workers.target(failure.target)
    if target.keeps_functions or example.folder or not (body := written_out(example.serialized)):
        return False
    seen = runner.trial(failure.target, Example(example.model, example.steps, False, example.values, body), {})
    if seen.verdict != failure.verdict or seen.frames != failure.frames:
        return False
    try:
        values = Example(from_proto(body), example.steps).values
    except (InvalidModel, UnsupportedModel) as error:
        return failure.verdict == Verdict.ERROR and isinstance(error, InvalidModel)
    is_faithful = not against(example, values, failure.answer, target).verdict.is_finding
    return is_faithful and agree(example, failure.answer, seen.answer)
