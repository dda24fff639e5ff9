"""A bug's class and owner, the arithmetic that a target declares, and the most ordinary example."""

import json
from dataclasses import replace

import numpy as np
import pytest
from in_process import example, opdiff, refusal

from opdiff.generators.scope import Scope
from opdiff.harness.baseline.case import Case, Class, Stage, TargetResult, read_case
from opdiff.harness.baseline.match import explains
from opdiff.harness.baseline.signature import Signature
from opdiff.harness.baseline.store import Store
from opdiff.harness.judging.answers import judge_answer
from opdiff.harness.judging.observation import Observation
from opdiff.harness.judging.runner import Runner
from opdiff.harness.judging.verdicts import Verdict
from opdiff.harness.judging.workers import Workers
from opdiff.harness.reporting.bugs import class_of, group, owner_of
from opdiff.harness.running.ordinary import with_ordinary
from opdiff.harness.triage.describe import witnessed
from opdiff.oracles.process import Answer
from opdiff.oracles.targets import parse

DOUBLE_PAIR = """(float[1] x) => (float[1] y) <float[1] s = {1}, int8[1] a = {1}, float[1] t = {1}, int8[1] b = {2}> {
    q = QuantizeLinear(x, s, a)  d = DequantizeLinear(q, s, a)
    r = QuantizeLinear(d, t, b)  y = DequantizeLinear(r, t, b)
}"""


@pytest.fixture(scope="module")
def runner():
    with Workers() as workers:
        yield Runner(workers)


def found(runner, target, text, **feeds):
    failure = runner.run(target, example(text, 21, **feeds))
    if not failure.fails:
        pytest.skip(f"this release of {target} passes it")
    return witnessed(runner, failure, Signature.of(failure), [], stage=Stage.REDUCED)


def test_a_documented_switch_is_named(runner):
    case = found(runner, "onnxruntime-opt", DOUBLE_PAIR, x=[1]).case
    assert (class_of(case), case.documented) == (Class.BY_DESIGN, "session.disable_double_qdq_remover=1 cures it")
    assert not group([case])[0].is_bug and group([replace(case, class_=Class.UNUSUAL)])[0].is_bug


def test_a_function_body_is_onnxs(runner):
    text = "(float[3] x, int32[1] s) => (float[1] y) { y = CenterCropPad(x, s) }"
    broken = found(runner, "onnxruntime", text, x=[1, 2, 3], s=[1]).case
    assert (owner_of(broken), class_of(broken)) == ("onnx", Class.UNUSUAL)
    text = (
        "(float[1, 3] x, float[3] s, float[3] b) => (float[1, 3] y) { y = GroupNormalization<num_groups = 1>(x, s, b) }"
    )
    cancelling = found(runner, "onnxruntime", text, x=[[725, 723, 725]], s=[1] * 3, b=[1] * 3).case
    assert (owner_of(cancelling), class_of(cancelling)) == ("onnx", Class.UNCLEAR)


def test_a_kernel_that_the_body_uses_is_still_the_runtimes(runner):
    case = found(runner, "onnxruntime", "(int64[2] x) => (int64[1] y) { y = ReduceL1(x) }", x=[4, -(2**53) - 3]).case
    assert (owner_of(case), class_of(case)) == ("onnxruntime", Class.UNUSUAL)


@pytest.mark.parametrize(("native", "owner"), [("error", "onnxruntime"), ("pass", "onnxruntime-web")])
def test_what_a_port_shares_is_the_originals(native, owner):
    answers = {"onnxruntime": TargetResult(version="1", verdict=Verdict(native), detail="")}
    form = Signature(verdict=Verdict.ERROR, ops=frozenset(["Add"]))
    assert owner_of(Case("a", "onnxruntime-web", "1", form, ["Add"], answers=answers)) == owner


def answered(target, op, dtype, x, y):
    given = example(f"({dtype}[{len(x)}] x) => ({dtype} y) {{ y = {op}(x) }}", x=x)
    answer = Answer([[np.array(y, given.steps[0]["x"].dtype)]])
    return Observation(target, given, judge_answer(given, answer, parse(target)), answer)


def test_declared_arithmetic_is_one_entry_and_hides_no_larger_error():
    narrow = answered("openvino", "Exp", "double", [1], [np.float32(np.e)])
    case = Case("a", "openvino", "1", Signature.of(narrow), ["Exp"]).accepted("declared")
    assert class_of(case) == Class.BY_DESIGN
    assert explains(case, answered("openvino", "Neg", "int64", [2**40, 5], [0, -5]))
    for wrong in (
        ("Neg", "int64", [2**40, 5], [0, 5]),
        ("Exp", "double", [1], [2.7183]),
        ("Exp", "float", [1], [2.72]),
    ):
        assert (seen := answered("openvino", *wrong)).fails and not explains(case, seen)
    assert not answered("tract", "Exp", "double", [1], [np.float32(np.e)]).symptom.is_declared


@pytest.mark.parametrize("dtype", ["float16", "float", "double"])
def test_declared_arithmetic_excuses_nothing_outside_a_set_of_answers(dtype):
    for target in ("openvino", "tvm"):
        for op, x in (("RandomUniformLike", [1]), ("ReduceMax", [np.nan, 2])):
            assert (seen := answered(target, op, dtype, x, [-7])).fails and not seen.symptom.is_declared


def test_a_sum_in_16_bits_is_declared_but_a_lost_term_is_not():
    terms = [2048, 1, 1, 1, 1, 100]
    assert answered("tvm", "ReduceSum", "float16", terms, [2148]).symptom.is_declared
    assert (lost := answered("tvm", "ReduceSum", "float16", terms, [2052])).fails and not lost.symptom.is_declared


def test_a_failure_that_real_ranks_cure_is_unusual(runner):
    record = found(runner, "onnxruntime", "(float[1, 1, 1] x) => (float y) { y = LRN<size = 1>(x) }", x=[[[1]]])
    case, _ = with_ordinary(runner, record.failure, record.case, Scope())
    assert (class_of(record.case), class_of(case)) == (Class.EVERYDAY, Class.UNUSUAL)


def test_accepting_sets_the_class_and_keeps_an_ordinary_example(runner, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cases").mkdir()
    record = found(runner, "onnxruntime", '(float[1] x) => (float y) { y = Squeeze(x, "") }', x=[1])
    folder = tmp_path / "cases" / Store(tmp_path / "cases").add(record.case, record.files).name
    assert "by design" in refusal("accept", folder, "--reason", "r", "--class", "odd")
    assert opdiff("accept", folder, "--reason", "r", "--class", "by design", "--owner", "onnx").returncode == 0
    [bug] = json.loads(opdiff("list", "--json").stdout)
    assert (bug["class"], bug["owner"], bug["target"]) == ("by design", "onnx", "onnxruntime")
    assert opdiff("list").stdout.splitlines()[-1] == "0 bugs in 1 case: 1 by design"
    assert read_case(folder).ordinary.source in bug["why"]["Real models"]
    assert (folder / "ordinary/model.onnx").read_bytes() != (folder / "model.onnx").read_bytes()
    [row] = json.loads(opdiff("replay", folder / "ordinary", "--target", "onnxruntime", "--json").stdout)
    assert row["verdict"] == "error"
