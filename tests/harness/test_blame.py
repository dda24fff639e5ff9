"""What an optimizer answers for, given what the runtime below it does."""

import numpy as np
import pytest
from in_process import example

from opdiff.harness.baseline.case import Case, Stage, Status
from opdiff.harness.baseline.match import Known
from opdiff.harness.baseline.signature import Signature
from opdiff.harness.judging.runner import Runner
from opdiff.harness.judging.symptom import Symptom, symptom
from opdiff.harness.judging.verdicts import Judgement, Verdict
from opdiff.harness.judging.workers import Workers
from opdiff.harness.triage.causes import Match
from opdiff.harness.triage.describe import pending
from opdiff.harness.triage.pipeline import Triage
from opdiff.oracles.process import Answer

PLAIN, OPTIMIZED = "onnxruntime", "onnxruntime-opt"
NEG = example("(float[1] x) => (float[1] y) { y = Neg(x) }", x=[1])
ANSWERS = {
    **{name: Answer([[np.float32([y])]]) for name, y in {"right": -1, "slight": -1.001, "gross": 5}.items()},
    "lacking": Answer(failure="unsupported", message="NotImplementedError: no kernel"),
    "crash": Answer(failure="crash", ending="killed by SIGSEGV"),
}


class Scripted(Workers):
    def __init__(self, script):
        super().__init__()
        self.script = script

    def version(self, name):
        return "1"

    def is_too_large(self, name, example):
        return False

    def call(self, name, function, *arguments):
        return Answer(failure="unsupported")

    def ask(self, name, example, *_, **__):
        return ANSWERS[self.script[name]]


def isolated(script, name, targets, known):
    runner = Runner(Scripted(script))
    record = pending(runner.workers, runner.run(name, NEG), Stage.RAW)
    return Triage(runner, targets, known, lambda *_: None).advance(record)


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
    shown = Runner(Scripted({PLAIN: accepted})).run(PLAIN, NEG)
    case = Case("neg", PLAIN, "1", Signature.of(shown), ["Neg"], status=Status.ACCEPTED)
    known = Known().including(case, [PLAIN, OPTIMIZED])
    [cause] = isolated({PLAIN: plain, OPTIMIZED: optimized}, OPTIMIZED, targets, known)
    assert isinstance(cause, Match) if is_known else (cause.case.target, cause.case.is_pending) == (OPTIMIZED, True)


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
    assert Runner(Scripted({PLAIN: untouched, "onnxslim": rewritten})).run("onnxslim", NEG).verdict == verdict


@pytest.mark.parametrize(("plain", "verdict"), [("right", "error"), ("gross", "error"), ("lacking", "unsupported")])
def test_an_optimizer_cannot_lack_what_runs_without_it(plain, verdict):
    assert Runner(Scripted({PLAIN: plain, OPTIMIZED: "lacking"})).run(OPTIMIZED, NEG).verdict == verdict


@pytest.mark.parametrize(("second", "agreeing"), [(-7, [PLAIN, "torch"]), (9, [])])
def test_oracles_outside_a_set_of_answers_agree_only_on_the_same_value(monkeypatch, second, agreeing):
    for name, y in (("first", -7), ("second", second)):
        monkeypatch.setitem(ANSWERS, name, Answer([[np.float32([y])]]))
    greatest = example("(float[1] a, float[1] b) => (float[1] y) { y = Max(a, b) }", a=[1], b=[np.nan])
    runner = Runner(Scripted({PLAIN: "first", "torch": "second", "onnx-reference": "lacking"}))
    assert runner.blame.dissenters(greatest) == agreeing


@pytest.mark.parametrize(
    ("own", "is_shared"),
    [("ERROR_CODE: 1, T *f() axis is out of range", True), ("ERROR_CODE: 1, no memory left", False)],
)
def test_a_port_shares_an_error_that_ends_in_the_same_words(own, is_shared, monkeypatch):
    monkeypatch.setitem(ANSWERS, "native", Answer(failure="error", message="Fail: T* f() axis is out of range"))
    monkeypatch.setitem(ANSWERS, "ported", Answer(failure="error", message=own))
    web = "onnxruntime-web"
    [cause] = isolated({PLAIN: "native", web: "ported"}, web, [web], Known())
    assert cause.case.target == (PLAIN if is_shared else web)


def test_a_saved_message_still_matches_once_the_engine_knows_an_operator_that_it_names():
    saved = Symptom(verdict=Verdict.ERROR, message="while running FastGelu node")
    assert saved.covers(symptom(Judgement(Verdict.ERROR, "while running FastGelu node"), NEG))
