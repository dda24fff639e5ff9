"""A bug in code that many operators share is reported once, and accepting it hides no bug of one operator."""

from dataclasses import replace

import numpy as np
import pytest
from in_process import Explainer, example, running
from toy_project import fuzz

from opdiff.engine.ir.graph import Spelling
from opdiff.harness.baseline.match import Known
from opdiff.harness.triage.causes import Match

OVERLOADS = Spelling.LOCAL_FUNCTIONS | Spelling.FUNCTION_OVERLOADS
CHAIN = "(float[2] x) => (float[2] y) { a = Abs(x)  b = Floor(a)  c = Sqrt(b)  y = Exp(c) }"


@pytest.fixture
def runtime():
    return """
import os
import numpy as np
from opdiff import engine

def ops(model):
    return sorted(node.op_type for body in (model.graph, *model.functions) for node in body.node if not node.domain)

def has_overloads(model):
    return any(each.overload for each in model.functions)

def confuses_overloads(model, feeds):
    if has_overloads(model):
        raise ValueError("cannot bind " + " to ".join("abcdefgh"[len(op)] * 3 + "ing" for op in ops(model)))
    return engine.run(model, feeds)

def loses_an_overloaded_sqrt_too(model, feeds):
    if has_overloads(model) and "Sqrt" in ops(model):
        raise KeyError("no kernel")
    return [y + has_overloads(model) for y in engine.run(model, feeds)]

def aborts_on_an_overloaded_sqrt(model, feeds):
    if has_overloads(model) and "Sqrt" in ops(model):
        os._exit(7)
    return confuses_overloads(model, feeds)

def clamps_doubles(model, feeds):
    clamped = {k: np.nan_to_num(x, nan=np.nan) for k, x in feeds.items() if x.dtype == float}
    return engine.run(model, feeds if ops(model) == ["Identity"] else feeds | clamped)

def two_bugs_on_negatives(model, feeds):
    return [y + (ops(model) in (["Neg"], ["Floor"]) and min(x.min() for x in feeds.values()) < 0)
            for y in engine.run(model, feeds)]
"""


def overloaded():
    plain = example(CHAIN, x=[1, 4])
    return replace(plain, model=replace(plain.model, spelling=OVERLOADS))


def test_a_broken_structure_is_one_case_whatever_it_holds(explain):
    case = explain("confuses_overloads", overloaded()).case
    assert case.signature.ops <= {"Neg", "Identity"}


def test_a_crash_in_a_broken_structure_keeps_its_own_case(explain):
    with running() as runner:
        causes = Explainer(runner).causes("runtime:aborts_on_an_overloaded_sqrt", overloaded())
    assert ["Sqrt"] in [each.case.ops for each in causes if each.case.verdict == "crash"]


def test_accepting_a_broken_structure_hides_no_other_bug_in_it(explain):
    name = "runtime:loses_an_overloaded_sqrt_too"
    accepted = explain("loses_an_overloaded_sqrt_too", overloaded()).case.accepted("known")
    with running() as runner:
        causes = Explainer(runner, Known({name: (accepted,)})).causes(name, overloaded())
    assert accepted.verdict == "value"
    assert [each.case.ops for each in causes if not isinstance(each, Match)] == [["Sqrt"]]


def test_an_operand_that_spoils_any_operator_is_one_case(explain):
    first = explain("clamps_doubles", example("(double[2] x) => (double[2] y) { y = Floor(x) }", x=[2, np.inf]))
    assert first.case.ops == ["Neg"]
    for node in ("Transpose(x)", "Where(c, z, x)", "Max(z, x)"):
        text = f"(double[2] x) => (double[2] y) <bool c = {{0}}, double z = {{1}}> {{ y = {node} }}"
        cause = explain("clamps_doubles", example(text, x=[3, np.inf]))
        assert isinstance(cause, Match) and cause.case == first.case


def test_a_run_ends_with_one_case_of_such_a_bug(explain, project):
    command = fuzz("runtime:clamps_doubles", "Abs Floor Transpose Neg", "--dtype", "float64", "--examples", 40)
    assert project.run(*command).returncode == 1
    assert [each["ops"] for each in project.report()["findings"]] == [["Neg"]]


def test_a_bug_of_neg_alone_takes_in_no_other_operator(explain):
    texts = (f"(float[1] x) => (float[1] y) {{ y = {op}(x) }}" for op in ("Neg", "Floor"))
    assert [explain("two_bugs_on_negatives", example(each, x=[-2])).case.ops for each in texts] == [["Neg"], ["Floor"]]
