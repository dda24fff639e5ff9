"""What an optimizer answers for, given what the runtime below it does."""

import numpy as np
import pytest
from in_process import example

from opdiff.harness.baseline.case import Case, Status
from opdiff.harness.baseline.failure import Failure
from opdiff.harness.baseline.known import Known
from opdiff.harness.baseline.signature import Signature
from opdiff.harness.judging.blame import dissenters
from opdiff.harness.judging.judge import Judge
from opdiff.harness.judging.symptom import Symptom, symptom
from opdiff.harness.judging.verdicts import Judgement, Verdict
from opdiff.harness.triage.causes import Hit
from opdiff.harness.triage.triage import Triage
from opdiff.oracles.process import Answer

PLAIN, OPTIMIZED = "onnxruntime", "onnxruntime-opt"
NEG = example("(float[1] x) => (float[1] y) { y = Neg(x) }", x=[1])
ANSWERS = {
    **{name: Answer([[np.float32([y])]]) for name, y in {"right": -1, "slight": -1.001, "gross": 5}.items()},
    "lacking": Answer(failure="unsupported", message="NotImplementedError: no kernel"),
    "crash": Answer(failure="crash", ending="killed by SIGSEGV"),
}


class Scripted(Judge):
    def __init__(self, script):
        super().__init__()
        self.script = script

    def version(self, name):
        return "1"

    def is_too_large(self, name, example):
        return False

    def call(self, name, function, *arguments):
        return None

    def ask(self, name, example, timeout=None, reuse=False):
        return ANSWERS[self.script[name]]


def failure(judge, name):
    return Failure(name, NEG, judge.verdict(name, NEG))


@pytest.mark.parametrize("targets", [[OPTIMIZED], [PLAIN, OPTIMIZED]])
@pytest.mark.parametrize(
    ("accepted", "plain", "optimized", "is_known"),
    [
        ("slight", "slight", "slight", True),
        ("gross", "gross", "slight", True),
        ("slight", "slight", "crash", False),
        ("slight", "slight", "gross", False),
        ("gross", "right", "gross", False),
    ],
)
def test_the_plain_runtimes_case_excuses_only_what_the_optimizer_inherits(
    targets, accepted, plain, optimized, is_known
):
    shown = failure(Scripted({PLAIN: accepted}), PLAIN)
    case = Case("neg", PLAIN, "1", Signature.of(shown.symptom, shown.profile), ["Neg"], status=Status.ACCEPTED)
    judge = Scripted({PLAIN: plain, OPTIMIZED: optimized})
    triage = Triage(judge, targets, Known().including(case, [PLAIN, OPTIMIZED]))
    [cause] = triage.at_first_sight(failure(judge, OPTIMIZED), None, pytest.fail)
    assert isinstance(cause, Hit) if is_known else (cause.case.target, cause.case.pending) == (OPTIMIZED, True)


@pytest.mark.parametrize(
    ("untouched", "rewritten", "verdict"),
    [
        ("right", "slight", "value"),
        ("slight", "slight", "inconclusive"),
        ("slight", "gross", "value"),
        ("gross", "crash", "crash"),
        ("crash", "crash", "inconclusive"),
    ],
)
def test_a_rewriter_fails_where_it_makes_things_worse(untouched, rewritten, verdict):
    assert Scripted({PLAIN: untouched, "onnxslim": rewritten}).verdict("onnxslim", NEG).verdict == verdict


@pytest.mark.parametrize(("plain", "verdict"), [("right", "error"), ("gross", "error"), ("lacking", "unsupported")])
def test_an_optimizer_cannot_lack_what_runs_without_it(plain, verdict):
    assert Scripted({PLAIN: plain, OPTIMIZED: "lacking"}).verdict(OPTIMIZED, NEG).verdict == verdict


@pytest.mark.parametrize(("second", "agreeing"), [(-7, [PLAIN, "torch"]), (9, [])])
def test_oracles_outside_a_set_of_answers_agree_only_on_the_same_value(monkeypatch, second, agreeing):
    for name, y in (("first", -7), ("second", second)):
        monkeypatch.setitem(ANSWERS, name, Answer([[np.float32([y])]]))
    greatest = example("(float[1] a, float[1] b) => (float[1] y) { y = Max(a, b) }", a=[1], b=[np.nan])
    assert dissenters(Scripted({PLAIN: "first", "torch": "second", "onnx-reference": "lacking"}), greatest) == agreeing


@pytest.mark.parametrize(
    ("own", "is_shared"),
    [("ERROR_CODE: 1, T *f() axis is out of range", True), ("ERROR_CODE: 1, no memory left", False)],
)
def test_a_port_shares_an_error_that_ends_in_the_same_words(own, is_shared, monkeypatch):
    monkeypatch.setitem(ANSWERS, "native", Answer(failure="error", message="Fail: T* f() axis is out of range"))
    monkeypatch.setitem(ANSWERS, "ported", Answer(failure="error", message=own))
    judge, web = Scripted({PLAIN: "native", "onnxruntime-web": "ported"}), "onnxruntime-web"
    [cause] = Triage(judge, [web], Known()).at_first_sight(Failure(web, NEG, judge.verdict(web, NEG)), None, print)
    assert cause.case.target == (PLAIN if is_shared else web)


def test_a_saved_message_still_matches_once_the_engine_knows_an_operator_that_it_names():
    saved = Symptom(verdict=Verdict.ERROR, message="while running FastGelu node")
    assert saved.covers(symptom(Judgement(Verdict.ERROR, "while running FastGelu node"), NEG))
